/* A lock for a few instructions that one thread takes again and again, and others hardly ever.
 *
 * It costs half of what a mutex does, because it is released by a plain store. So nobody is woken:
 * a thread that finds it taken naps, and looks again. */
#ifndef LIBPOOL_BRIEF_LOCK_H
#define LIBPOOL_BRIEF_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    atomic_bool taken; /* acquired and released, like any lock */
} brief_lock_t;

__attribute__((cold)) void brief_lock_await(brief_lock_t *latch);

static inline bool brief_lock_try(brief_lock_t *latch)
{
    return !atomic_exchange_explicit(&latch->taken, true, memory_order_acquire);
}

static inline void brief_lock_take(brief_lock_t *latch)
{
    if (!brief_lock_try(latch))
        brief_lock_await(latch);
}

static inline void brief_lock_drop(brief_lock_t *latch)
{
    atomic_store_explicit(&latch->taken, false, memory_order_release);
}

#endif
