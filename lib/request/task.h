/* A job's way through its attempts. It shares each step with pool_transact(), but never waits on a thread. */
#ifndef LIBPOOL_TASK_H
#define LIBPOOL_TASK_H

#include "request/attempt.h"

/* The caller has filled in terms, pool, fn, arg and host. The task keeps the pool until task_drop_pool(). */
void task_start(task_t *task);
/* Runs an attempt on the calling thread. The task may have ended, and be gone, when this returns. */
void task_work(task_t *task, void *thread);
/* In place of task_work(), if there is no thread for it. It fails with the thread's last error. */
void task_abandon(task_t *task, pool_status_t status);
/* From any thread, while the caller keeps the task in memory. */
void task_cancel(task_t *task);
/* Once it has ended: returns its status, and makes a failure the thread's last one. */
pool_status_t task_report(task_t *task);
void task_drop_pool(task_t *task);

#endif
