/* Threads for the driver calls that no borrower should wait on. They start on demand and end when
 * there is nothing to do. Everything here needs the pool's lock. */
#ifndef LIBPOOL_WORKER_H
#define LIBPOOL_WORKER_H

#include "pool/pool_state.h"

/* One worker runs all of an entry's errands, in this order. */
#define ERRAND_CANCEL 0x1u
#define ERRAND_FREE_LOCKS 0x2u
#define ERRAND_PING 0x4u
#define ERRAND_CLOSE 0x8u

/* worker_dispatch() must follow. */
void worker_assign(pool_t *pool, entry_t *entry, unsigned errand);
/* Starts a worker if there is a job for one. */
void worker_dispatch(pool_t *pool);
/* For a closed pool: waits up to a second for the workers to end. Drops the lock meanwhile. */
void worker_finish_all(pool_t *pool);

#endif
