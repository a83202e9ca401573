/* Runs some of the tellers' transfers as jobs, so that the books show a job that is lost, repeated or misreported. */
#include "soak.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_t thread;
static atomic_bool stopping;
static _Atomic int64_t submitted, ended, cancelled, frees;

/* Tellers submit under this lock, so that the loop can replace `async`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pool_async_t *async;
static uint64_t newest_job;

typedef struct {
    pool_transaction_fn *fn;
    void *arg;
    sem_t done;
    pool_status_t status;
} errand_t;

static pool_status_t run_errand(pool_conn_t conn, void *arg)
{
    const errand_t *errand = arg;
    return errand->fn(conn, errand->arg);
}

static void on_done(pool_status_t status, void *arg)
{
    errand_t *errand = arg;
    if (!pthread_equal(pthread_self(), thread))
        fail("a job's done ran outside the loop");
    ended++;
    cancelled += status == POOL_CANCELLED;
    errand->status = status;
    sem_post(&errand->done);
}

pool_status_t run_as_job(pool_t *pool, pool_transaction_fn *fn, void *arg, unsigned *seed)
{
    static const int64_t limits_ms[] = {5, 100, 400, 3000};
    errand_t errand = {.fn = fn, .arg = arg};
    sem_init(&errand.done, 0, 0);
    pthread_mutex_lock(&lock);
    must(pool_async_submit(async, pool, POOL_REQUEST(.limit_ms = PICK(seed, limits_ms), .tag = "transfer"), run_errand,
                           on_done, &errand, &newest_job));
    submitted++;
    pthread_mutex_unlock(&lock);
    while (sem_wait(&errand.done) != 0)
        continue;
    sem_destroy(&errand.done);
    return errand.status;
}

static void meddle(unsigned *seed)
{
    int choice = rand_r(seed) % 512;
    pool_async_t *old = async;
    pthread_mutex_lock(&lock);
    if (choice == 0)
        must(pool_async_new(&async));
    else if (choice < 32)
        pool_async_cancel(async, newest_job);
    pthread_mutex_unlock(&lock);
    if (choice == 0) {
        pool_async_free(old);
        frees++;
    }
}

static void *run_loop(void *seed)
{
    while (!stopping) {
        poll(&(struct pollfd){.fd = pool_async_fd(async), .events = POLLIN}, 1, 10);
        pool_async_dispatch(async);
        meddle(seed);
    }
    pool_async_free(async);
    return NULL;
}

void loop_start(unsigned seed)
{
    static unsigned own_seed;
    own_seed = seed;
    stopping = false;
    must(pool_async_new(&async));
    if (pthread_create(&thread, NULL, run_loop, &own_seed) != 0)
        fail("cannot start a thread");
}

void loop_stop(void)
{
    stopping = true;
    pthread_join(thread, NULL);
    if (ended != submitted)
        fail("%" PRId64 " jobs were submitted, and %" PRId64 " ended", submitted, ended);
}

void report_jobs(void)
{
    printf("jobs: each of %" PRId64 " ended once; %" PRId64 " were cancelled; the loop was freed %" PRId64 " times\n",
           ended, cancelled, frees);
}
