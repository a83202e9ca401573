/* What /proc tells about another process. */
#ifndef POOLCTL_PROCFS_H
#define POOLCTL_PROCFS_H

#include <stdbool.h>
#include <sys/types.h>

bool proc_is_stopped(pid_t pid);
/* The number that the process has in its own PID namespace, or 0. */
pid_t proc_inner_pid(pid_t pid);

/* Visits each Unix stream socket on which the process listens, with the path as the process sees it and an O_PATH
 * descriptor that the visitor must close. Returns 0, or the error number of what it was not able to look at. */
int proc_listeners(pid_t pid, void (*visit)(void *arg, const char *path, int handle), void *arg);

#endif
