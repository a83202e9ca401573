/* The limit for a borrow and return: the two ordered atomic operations that a pool which can block needs. */
typedef int lease_t;
#include "race.h"

static _Thread_local atomic_int in_use;

static void *start(const char *url, int connections)
{
    (void)url, (void)connections;
    return NULL;
}

static inline lease_t take(void *pool)
{
    (void)pool;
    int idle = 0;
    return atomic_compare_exchange_strong(&in_use, &idle, 1);
}

static inline void give(void *pool, lease_t lease)
{
    (void)pool, (void)lease;
    atomic_store(&in_use, 0);
}
