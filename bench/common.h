/* What the benchmark's programs share: the table, the clock and the way to fail. */
#ifndef BENCH_COMMON_H
#define BENCH_COMMON_H

#include <err.h>
#include <pool.h>
#include <time.h>

enum { ROWS = 10000 };
#define READ_SQL "SELECT name, hits FROM item WHERE id = ?"
#define WRITE_SQL "UPDATE item SET hits = hits + 1 WHERE id = ?"

static inline _Noreturn void die(const char *why)
{
    errx(1, "%s", why);
}

static inline void check(pool_status_t status)
{
    if (status != POOL_OK)
        die(pool_errmsg());
}

static inline double seconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

#endif
