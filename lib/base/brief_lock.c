/* Waiting for a latch. */
#include "base/brief_lock.h"

#include "base/clock.h"
#include "base/thread.h"

/* A holder that is running lets go within the looks. One that is not needs the processor, which
 * a nap gives up whatever the threads' priorities are. */
enum { LOOKS = 500 };
#define FIRST_NAP (20 * MICROSECOND)
#define LONGEST_NAP MILLISECOND

void brief_lock_await(brief_lock_t *latch)
{
    for (int64_t nap = FIRST_NAP;; nap = earlier(2 * nap, LONGEST_NAP)) {
        /* Relaxed: the look only says when a try is worth making. */
        for (int look = 0; look < LOOKS; look++)
            if (!atomic_load_explicit(&latch->taken, memory_order_relaxed) && brief_lock_try(latch))
                return;
        sleep_until(clock_now() + nap);
    }
}
