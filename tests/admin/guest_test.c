/* The admin socket as a guest in a process: descriptors, threads, shortages and fork(). */
#include "helpers.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

ADMIN_SUITE(guest);

/* These lines of the status of each thread called `name`. */
static const char *status_of(const char *name, const char *lines)
{
    return output_of(format("cd /proc/%d/task; for t in *; do ! grep -qsx %s $t/comm || grep -E '%s' $t/status; done",
                            getpid(), name, lines));
}

Test(guest, nothing_is_left_of_clients_or_of_a_stopped_socket)
{
    size_t descriptors = entries_in("/proc/self/fd");
    const char *path = start_admin();
    for (int i = 0; i < 200; i++)
        assert_serves(path);
    wait_until(entries_in("/proc/self/fd") == descriptors + 2);
    wait_until(!*status_of("pool-client", "Name"));
    assert_contains(status_of("pool-admin", "Name"), "pool-admin");
    stop_admin();
    cr_assert_eq(entries_in("/proc/self/fd"), descriptors);
    wait_until(!*status_of("pool-admin", "Name"));
}

Test(guest, descriptors_close_on_exec)
{
    bool open_before[256];
    for (int fd = 0; fd < 256; fd++)
        open_before[fd] = fcntl(fd, F_GETFD) >= 0;
    assert_answers(dial(start_admin()));
    int opened = 0;
    for (int fd = 0; fd < 256; fd++) {
        int flags = open_before[fd] ? -1 : fcntl(fd, F_GETFD);
        opened += flags >= 0;
        cr_assert_neq(flags, 0, "descriptor %d would survive exec", fd);
    }
    cr_assert_geq(opened, 4);
}

Test(guest, its_threads_sleep_at_rest)
{
    assert_answers(dial(start_admin()));
    const char *before = "", *after = "other";
    for (int tries = 0; tries < 5 && strcmp(before, after) != 0; tries++) {
        before = status_of("'pool-[ac].*'", "ctxt_switches");
        pause_ms(300);
        after = status_of("'pool-[ac].*'", "ctxt_switches");
    }
    assert_contains(before, "ctxt_switches");
    cr_assert_str_eq(before, after);
}

Test(guest, without_descriptors_it_waits_without_spinning_and_recovers)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", start_admin());
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max});
    pool_admin_t *second;
    pool_status_t status = pool_admin_start(NULL, &second);
    int connected = connect(fd, (struct sockaddr *)&address, sizeof address);
    clock_t start = clock();
    pause_ms(600);
    clock_t used = clock() - start;
    setrlimit(RLIMIT_NOFILE, &usual);

    assert_fails(status, POOL_SYSTEM, "Too many open files");
    cr_assert_eq(connected, 0);
    cr_assert_lt(used, CLOCKS_PER_SEC / 20);
    assert_answers(fd);
}

static void set_default_stack(size_t size)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    cr_assert_eq(pthread_attr_setstacksize(&attributes, size), 0);
    cr_assert_eq(pthread_setattr_default_np(&attributes), 0);
    pthread_attr_destroy(&attributes);
}

Test(guest, without_threads_it_says_so_and_recovers)
{
    const char *path = start_admin(), *other = format("%s/other.sock", scratch_dir());
    set_default_stack(SIZE_MAX / 8 * 7 / 65536 * 65536); /* no such stack can be mapped */
    assert_error(hear(dial(path)), "system", "thread");
    pool_admin_t *second;
    assert_fails(pool_admin_start(other, &second), POOL_SYSTEM, "thread");
    cr_assert_neq(access(other, F_OK), 0);
    set_default_stack(1024 * 1024);
    assert_serves(path);
}

static int exit_status_of(pid_t child)
{
    int status;
    wait_until(waitpid(child, &status, WNOHANG) == child);
    return status;
}

/* A child must not assert, so it ends with the number of the step that failed. */
static int live_as_child(pool_admin_t *inherited, size_t descriptors)
{
    alarm(15);
    pool_admin_t *own;
    if (pool_admin_start(NULL, &own) != POOL_OK)
        return 1;
    if (strcmp(pool_admin_path(own), pool_admin_path(inherited)) == 0)
        return 2;
    size_t open_now = 0;
    for (int fd = 0; fd < 256; fd++)
        open_now += fcntl(fd, F_GETFD) >= 0;
    if (open_now != descriptors + 2)
        return 3;
    pool_admin_stop(inherited);
    if (!strstr(pool_admin_execute(json("{'command':'list'}")), format("\"pid\":%d,", getpid())))
        return 4;
    pool_admin_stop(own);
    return 0;
}

Test(guest, a_child_drops_the_parents_socket_and_may_start_its_own)
{
    size_t descriptors = 0;
    for (int fd = 0; fd < 256; fd++)
        descriptors += fcntl(fd, F_GETFD) >= 0;
    pool_admin_t *admin;
    assert_ok(pool_admin_start(NULL, &admin));
    int fd = dial(pool_admin_path(admin));
    assert_answers(fd);
    pid_t child = safe_fork();
    if (child == 0)
        _exit(live_as_child(admin, descriptors + 1));
    int status = exit_status_of(child);
    cr_assert_eq(status, 0, "step %d failed", WEXITSTATUS(status));
    assert_answers(fd);
    assert_serves(pool_admin_path(admin));
    pool_admin_stop(admin);
}

static atomic_bool forks_done;

/* Keeps the listener accepting and the parser parsing. */
static void *keep_asking(void *path)
{
    for (int round = 0; !forks_done && round < 20000; round++) {
        int fd = dial(path);
        assert_answers(fd);
        close(fd);
    }
    return NULL;
}

Test(guest, a_fork_under_load_leaves_no_lock_held)
{
    forks_done = !allocator_survives_fork();
    if (forks_done)
        cr_log_info("AddressSanitizer's allocator is not safe across a fork under load, so the parent rests");
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, keep_asking, (void *)start_admin()), 0);
    for (int round = 0; round < 50; round++) {
        pid_t child = safe_fork();
        if (child == 0) {
            alarm(15);
            pool_admin_t *own;
            bool works = pool_admin_start(NULL, &own) == POOL_OK && pool_admin_execute("{}");
            pool_admin_stop(own);
            _exit(!works);
        }
        cr_assert_eq(exit_status_of(child), 0);
    }
    forks_done = true;
    pthread_join(thread, NULL);
}
