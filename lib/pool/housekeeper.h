/* A pool's timer thread. It decides what is due, and leaves every driver call to a worker. */
#ifndef LIBPOOL_HOUSEKEEPER_H
#define LIBPOOL_HOUSEKEEPER_H

#include "pool/pool_state.h"

/* Without the lock. Starts it and the watchdog unless they run: at first, and in a forked child. */
pool_status_t housekeeper_start(pool_t *pool);
/* Without the lock, once the pool is given up. */
void housekeeper_stop(pool_t *pool);

NEEDS(pool_lock) void housekeeper_by(pool_t *pool, int64_t when);
/* A job has no thread to sleep until its deadline, so the housekeeper does. */
NEEDS(pool_lock) void housekeeper_alarm(pool_t *pool, int64_t when);
/* Something has changed that may bring a due time forward. */
NEEDS(pool_lock) void housekeeper_soon(pool_t *pool);
/* A borrow or return, which the housekeeper may have asked to hear of. */
NEEDS(pool_lock) void housekeeper_note_traffic(pool_t *pool);

#endif
