/* libpool, with pool_transact_with() and the request's flags in FLAGS. */
#include "pooled.h"

#ifndef FLAGS
#define FLAGS 0
#endif

typedef pool_t *lease_t;
#define CAN_WRITE
#include "race.h"

static void *start(const char *url, int connections)
{
    return open_full(url, connections);
}

static inline lease_t take(void *pool)
{
    return pool;
}

static inline void give(void *pool, lease_t lease)
{
    (void)pool, (void)lease;
}

static bool write_row(lease_t pool, int id)
{
    return pool_transact_with(pool, POOL_REQUEST(.flags = FLAGS), read_and_update, &id) == POOL_OK;
}
