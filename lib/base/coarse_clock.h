/* The coarse clock, which stamps borrows and returns. */
#ifndef LIBPOOL_COARSE_CLOCK_H
#define LIBPOOL_COARSE_CLOCK_H

#include "base/clock.h"

#define LONGEST_TICK (10 * MILLISECOND)

/* clock_gettime(), or the kernel's own function behind it. Constant once the library has loaded. */
__attribute__((visibility("hidden"))) extern int (*coarse_clock_function)(clockid_t clock, struct timespec *now);

/* Several times cheaper than clock_now(), and behind it by up to a kernel tick. */
static inline int64_t clock_coarse(void)
{
    struct timespec now;
    coarse_clock_function(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
}

#endif
