/* Notes when the machine kept a thread from running, which no pool can help. Each processor has a
 * thread that only sleeps, and notices when it has overslept. */
#include "soak.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

enum { NAP_MS = 2, OVERSLEPT_MS = 5, REMEMBERED_MS = 1 << 14 };

typedef struct {
    pthread_t thread;
    _Atomic int64_t awake_at;
} sleeper_t;

static sleeper_t sleepers[CPU_SETSIZE];
static size_t sleeper_count;
static atomic_bool stopping;
static _Atomic int64_t stalled[REMEMBERED_MS]; /* a ring: each stalled millisecond is stored in its own place */

static void *doze(void *arg)
{
    sleeper_t *sleeper = arg;
    for (int64_t before = now_ms(); !stopping; sleeper->awake_at = before) {
        usleep(1000 * NAP_MS);
        int64_t now = now_ms();
        if (now - before >= OVERSLEPT_MS)
            for (int64_t ms = before + NAP_MS; ms < now; ms++)
                stalled[ms % REMEMBERED_MS] = ms;
        before = now;
    }
    sleeper->awake_at = INT64_MAX;
    return NULL;
}

void stalls_start(void)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    stopping = false;
    for (int processor = 0; processor < CPU_SETSIZE; processor++) {
        if (!CPU_ISSET(processor, &allowed))
            continue;
        sleeper_t *sleeper = &sleepers[sleeper_count++];
        sleeper->awake_at = 0;
        if (pthread_create(&sleeper->thread, NULL, doze, sleeper) != 0)
            fail("cannot start a thread");
        CPU_ZERO(&one);
        CPU_SET(processor, &one);
        pthread_setaffinity_np(sleeper->thread, sizeof one, &one);
    }
}

void stalls_stop(void)
{
    stopping = true;
    while (sleeper_count > 0)
        pthread_join(sleepers[--sleeper_count].thread, NULL);
}

int64_t stalls_between(int64_t from_ms, int64_t to_ms)
{
    for (size_t i = 0; i < sleeper_count; i++)
        while (sleepers[i].awake_at < to_ms)
            usleep(1000);
    int64_t count = 0;
    for (int64_t ms = from_ms; ms < to_ms; ms++)
        count += stalled[ms % REMEMBERED_MS] == ms;
    return count;
}
