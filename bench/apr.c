/* APR's resource list, the pool behind Apache's mod_dbd. It pools bare allocations here. */
#include <apr_reslist.h>

typedef void *lease_t;
#include "race.h"

static apr_status_t make(void **resource, void *params, apr_pool_t *memory)
{
    (void)params, (void)memory;
    *resource = malloc(1);
    return APR_SUCCESS;
}

static apr_status_t unmake(void *resource, void *params, apr_pool_t *memory)
{
    (void)params, (void)memory;
    free(resource);
    return APR_SUCCESS;
}

static void *start(const char *url, int connections)
{
    (void)url;
    apr_pool_t *memory;
    apr_reslist_t *list;
    if (apr_initialize() || apr_pool_create(&memory, NULL) ||
        apr_reslist_create(&list, connections, connections, connections, 0, make, unmake, NULL, memory))
        die("cannot create the list");
    return list;
}

static inline lease_t take(void *pool)
{
    void *resource;
    if (apr_reslist_acquire(pool, &resource))
        die("cannot acquire");
    return resource;
}

static inline void give(void *pool, lease_t lease)
{
    apr_reslist_release(pool, lease);
}
