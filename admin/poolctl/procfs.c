/* What /proc tells about another process. */
#include "procfs.h"

#include "alloc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct {
    char text[64];
} proc_path_t;

static proc_path_t path_of(pid_t pid, const char *name)
{
    proc_path_t path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
    return path;
}

/* The last value on that line of the process's status, or "". It lasts until the next call. */
static const char *status_value(pid_t pid, const char *label)
{
    static char line[512];
    FILE *status = fopen(path_of(pid, "status").text, "re");
    if (!status)
        return "";
    const char *tab = NULL;
    while (!tab && fgets(line, sizeof line, status))
        if (strncmp(line, label, strlen(label)) == 0)
            tab = strrchr(line, '\t');
    fclose(status);
    return tab ? tab + 1 : "";
}

bool proc_is_stopped(pid_t pid)
{
    /* Not "t": a process under strace is in that state for a moment at every system call. */
    return *status_value(pid, "State:") == 'T';
}

pid_t proc_inner_pid(pid_t pid)
{
    return (pid_t)strtol(status_value(pid, "NSpid:"), NULL, 10);
}

typedef struct {
    ino_t *items;
    size_t count;
} inodes_t;

static int read_socket_inodes(pid_t pid, inodes_t *inodes)
{
    static const char prefix[] = "socket:[";
    DIR *descriptors = opendir(path_of(pid, "fd").text);
    if (!descriptors)
        return errno == ENOENT ? ESRCH : errno;
    int error = 0;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        char target[64] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) < 0 && errno == EACCES)
            error = EACCES;
        if (strncmp(target, prefix, strlen(prefix)) != 0)
            continue;
        inodes->items = grow(inodes->items, inodes->count, sizeof *inodes->items);
        inodes->items[inodes->count++] = strtoull(target + strlen(prefix), NULL, 10);
    }
    closedir(descriptors);
    return error;
}

/* The path on a line of net/unix, if that is a listening stream socket among `inodes`. */
static const char *listener_path(char *line, const inodes_t *inodes)
{
    int inode_at = 0;
    /* Slot, references, protocol, flags (listening), type (stream), state. */
    if (sscanf(line, "%*s %*s %*s 00010000 0001 %*s %n", &inode_at) < 0 || !inode_at)
        return NULL;
    char *rest;
    ino_t inode = strtoull(line + inode_at, &rest, 10);
    rest[strcspn(rest, "\n")] = '\0';
    for (size_t i = 0; i < inodes->count; i++)
        if (inodes->items[i] == inode && strncmp(rest, " /", 2) == 0)
            return rest + 1;
    return NULL;
}

/* The kernel's struct open_how and RESOLVE_IN_ROOT. A system with musl may have no <linux/openat2.h>. */
typedef struct {
    uint64_t flags, mode, resolve;
} open_how_t;
enum { STAY_IN_ROOT = 0x10 };

/* Opens a path as the process would: an absolute link, such as /var/run, must not lead out of its container. */
static int open_inside(pid_t pid, const char *path)
{
    int root = open(path_of(pid, "root").text, O_PATH | O_CLOEXEC);
    if (root < 0)
        return -1;
    open_how_t how = {.flags = O_PATH | O_CLOEXEC, .resolve = STAY_IN_ROOT};
    int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    int error = errno;
    close(root);
    errno = error;
    return handle;
}

int proc_listeners(pid_t pid, void (*visit)(void *arg, const char *path, int handle), void *arg)
{
    inodes_t inodes = {0};
    int error = read_socket_inodes(pid, &inodes);
    FILE *sockets = error ? NULL : fopen(path_of(pid, "net/unix").text, "re");
    if (sockets) {
        for (char line[512]; fgets(line, sizeof line, sockets);) {
            const char *path = listener_path(line, &inodes);
            int handle = path ? open_inside(pid, path) : -1;
            if (handle >= 0)
                visit(arg, path, handle);
            else if (path)
                error = errno;
        }
        fclose(sockets);
    } else if (!error) {
        error = errno;
    }
    free(inodes.items);
    return error;
}
