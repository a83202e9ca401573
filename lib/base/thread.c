/* The library's own threads, and sleeping on the monotonic clock. */
#include "base/thread.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From the kernel's ABI. Its headers are a package of their own on musl systems. */
enum { FUTEX_WAKE_PRIVATE = 129, FUTEX_WAIT_BITSET_PRIVATE = 137, FUTEX_BITSET_MATCH_ANY = -1 };

typedef struct {
    const char *name;
    void *(*run)(void *);
    void *arg;
} launch_t;

/* A thread names itself, because naming another needs /proc and a free descriptor. */
static void *launch(void *arg)
{
    launch_t plan = *(launch_t *)arg;
    free(arg);
    prctl(PR_SET_NAME, plan.name);
    return plan.run(plan.arg);
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg)
{
    launch_t *plan = malloc(sizeof *plan);
    if (!plan)
        return ENOMEM;
    *plan = (launch_t){name, run, arg};

    /* The mask is inherited, so the thread has no instant in which it could take a signal. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, launch, plan);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        free(plan);
    return failure;
}

ended_thread_t thread_note_end(ended_thread_t *last)
{
    ended_thread_t previous = *last;
    *last = (ended_thread_t){pthread_self(), true};
    return previous;
}

void thread_join_ended(ended_thread_t ended)
{
    if (ended.exists)
        pthread_join(ended.thread, NULL);
}

void futex_wait(atomic_uint *word, unsigned seen, int64_t deadline)
{
    /* The kernel's own layout. The BITSET form takes an absolute time, which no signal can stretch. */
    const long until[2] = {(long)earlier(deadline / SECOND, LONG_MAX), (long)(deadline % SECOND)};
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, seen, deadline == NEVER ? NULL : until, NULL,
            FUTEX_BITSET_MATCH_ANY);
}

void futex_wake(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void futex_wake_one(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void sleep_until(int64_t deadline)
{
    atomic_uint silent = 0;
    while (clock_now() < deadline)
        futex_wait(&silent, 0, deadline);
}

bool thread_may_spin(void)
{
    /* Relaxed: any thread's answer will do. */
    static atomic_int processors;
    int count = atomic_load_explicit(&processors, memory_order_relaxed);
    if (count == 0) {
        cpu_set_t allowed;
        count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
        atomic_store_explicit(&processors, count, memory_order_relaxed);
    }
    return count > 1;
}

/* It never yields, since on a busy machine each yield would give a whole time slice away. */
void spin_while(const atomic_uint *word, unsigned seen, int64_t deadline)
{
    /* Relaxed: the caller reads the word again. */
    while (atomic_load_explicit(word, memory_order_relaxed) == seen && clock_now() < deadline)
        continue;
}

/* The clock's low bits differ between threads and forked processes, which a seed would not. */
uint32_t random_below(uint32_t bound)
{
    uint64_t mixed = (uint64_t)clock_now() * UINT64_C(0x9e3779b97f4a7c15);
    return (uint32_t)(((mixed >> 32) * bound) >> 32);
}
