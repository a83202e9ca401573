/* Notes when the machine kept a thread from running, which no pool can help. Each processor has a
 * thread that only sleeps, and notices when it has overslept. The scheduler may let such a thread
 * go before a crowd of others, so it also looks at how many are ready to run. */
#include "soak.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NAP_MS = 2, OVERSLEPT_MS = 5, CROWD_PER_PROCESSOR = 4, REMEMBERED_MS = 1 << 14 };

typedef struct {
    pthread_t thread;
    _Atomic int64_t awake_at;
} sleeper_t;

static sleeper_t sleepers[CPU_SETSIZE];
static size_t sleeper_count;
static atomic_bool stopping;
static _Atomic int64_t stalled[REMEMBERED_MS]; /* a ring: each stalled millisecond is stored in its own place */
static _Atomic int64_t stalled_ms;
static int64_t started_at;

/* The fourth field of /proc/loadavg is READY/ALL, in threads. */
static long threads_ready(int loadavg)
{
    char text[128] = "";
    char *slash = pread(loadavg, text, sizeof text - 1, 0) > 0 ? strchr(text, '/') : NULL;
    if (!slash)
        fail("cannot read /proc/loadavg");
    *slash = '\0';
    return strtol(strrchr(text, ' '), NULL, 10);
}

static void *doze(void *arg)
{
    sleeper_t *sleeper = arg;
    long crowd = CROWD_PER_PROCESSOR * sysconf(_SC_NPROCESSORS_ONLN);
    int loadavg = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    for (int64_t before = now_ms(); !stopping; sleeper->awake_at = before) {
        usleep(1000 * NAP_MS);
        int64_t now = now_ms();
        int64_t since = now - before >= OVERSLEPT_MS ? before + NAP_MS : now;
        for (int64_t ms = threads_ready(loadavg) > crowd ? before : since; ms < now; ms++)
            stalled_ms += atomic_exchange(&stalled[ms % REMEMBERED_MS], ms) != ms;
        before = now;
    }
    close(loadavg);
    sleeper->awake_at = INT64_MAX;
    return NULL;
}

void stalls_start(void)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    stopping = false;
    stalled_ms = 0;
    started_at = now_ms();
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

int64_t stalls_percent(void)
{
    return 100 * stalled_ms / (now_ms() - started_at);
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
