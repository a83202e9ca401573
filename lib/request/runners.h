/* The threads that run a pool_async_t's jobs. Only a job that has its connection needs one. */
#ifndef LIBPOOL_RUNNERS_H
#define LIBPOOL_RUNNERS_H

#include "request/attempt.h"

typedef struct runner runner_t;

typedef struct job {
    task_t task; /* first, so that the host's functions find the job */
    pool_async_t *async;
    pool_done_fn *done;
    struct job *next; /* in the list of those that are ready, or have ended */
    uint32_t slot;
    atomic_uint users; /* the job's own life, and each cancel that is under way */
} job_t;

typedef struct {
    job_t *first, *last;
    size_t length;
} job_list_t;

typedef struct {
    mutex_t lock; /* guards the rest, and is never held across a job */
    job_list_t ready;
    runner_t *idle;
    size_t count;
    size_t coming; /* threads that will look at `ready` without being woken */
    bool stopping;
    ended_thread_t ended;
    atomic_uint exits; /* a futex; relaxed, since the lock orders what it announces */
} runners_t;

void runners_init(runners_t *runners);
/* Returns an errno value if there is no thread, and none can be started. */
int runners_add(runners_t *runners, job_t *job);
/* A job_host_t's frees_thread(). */
void runner_expect(void *thread);
/* Once every job has ended: waits for the threads to exit. */
void runners_stop(runners_t *runners);

static inline void job_list_add(job_list_t *list, job_t *job)
{
    job->next = NULL;
    *(list->first ? &list->last->next : &list->first) = job;
    list->last = job;
    list->length++;
}

static inline job_t *job_list_take(job_list_t *list)
{
    job_t *job = list->first;
    if (job) {
        list->first = job->next;
        list->length--;
    }
    return job;
}

#endif
