/* libpool, with loans and its own SQL functions. */
#include "pooled.h"

typedef pool_conn_t lease_t;
#define CAN_READ
#include "race.h"

static void *start(const char *url, int connections)
{
    return open_full(url, connections);
}

static inline lease_t take(void *pool)
{
    return borrow(pool);
}

static inline void give(void *pool, lease_t lease)
{
    (void)pool;
    pool_release(lease);
}

static bool read_row(lease_t lease, int id)
{
    return pooled_read(lease, id);
}
