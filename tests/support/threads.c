/* Looking at the process's other threads, and forking past them. */
#include "support.h"

#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool thread_is_asleep(int tid)
{
    char line[256] = "";
    FILE *stat = fopen(format("/proc/self/task/%d/stat", tid), "re");
    if (!stat)
        return false;
    bool asleep = fgets(line, sizeof line, stat) && strstr(line, ") S ");
    fclose(stat);
    return asleep;
}

bool allocator_survives_fork(void)
{
    return !dlsym(RTLD_DEFAULT, "__asan_init");
}

static bool others_are_asleep(void)
{
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return false;
    bool asleep = true;
    for (struct dirent *task; (task = readdir(tasks));) {
        int tid = (int)strtol(task->d_name, NULL, 10);
        asleep &= tid == 0 || tid == gettid() || thread_is_asleep(tid);
    }
    closedir(tasks);
    return asleep;
}

pid_t safe_fork(void)
{
    int seen = 0;
    wait_until(allocator_survives_fork() || (seen = others_are_asleep() ? seen + 1 : 0) == 3);
    return fork();
}
