/* Threads for the driver calls that no borrower should wait on. They start on demand and end when
 * there is nothing to do. */
#ifndef LIBPOOL_WORKER_H
#define LIBPOOL_WORKER_H

#include "pool/pool_state.h"

/* One worker runs all of an entry's errands, in this order. */
#define ERRAND_FREE_LOCKS 0x1u
#define ERRAND_CLEAN 0x2u
#define ERRAND_PING 0x4u
#define ERRAND_CLOSE 0x8u

/* worker_dispatch() must follow. */
NEEDS(pool_lock) void worker_assign(pool_t *pool, entry_t *entry, unsigned errand);
/* Has a worker clean or ping the caller's entry, and waits until `deadline` at most. A driver call cannot
 * be left half way, so this is how a caller with little time leaves without spoiling a connection.
 * True if it has succeeded in time. Otherwise the entry is no longer the caller's. */
WITHOUT(pool_lock) bool worker_await(pool_t *pool, entry_t *entry, unsigned errand, int64_t deadline);
/* Starts a worker if there is work for one. */
NEEDS(pool_lock) void worker_dispatch(pool_t *pool);
/* For a closed pool: waits up to a second for the workers to end. Drops the lock meanwhile. */
NEEDS(pool_lock) void worker_finish_all(pool_t *pool);

#endif
