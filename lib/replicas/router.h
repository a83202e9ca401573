/* Chooses where a POOL_REPLICA request borrows. The usual choice takes no lock. */
#ifndef LIBPOOL_ROUTER_H
#define LIBPOOL_ROUTER_H

#include "pool/pool_state.h"

/* One request's way among the hosts. It starts as zeros. */
typedef struct {
    uint64_t tried;          /* a bit for each replica that has let it down */
    pool_t *chosen;          /* the pool itself, or one of its parts */
    struct replica *replica; /* whose bag that is, or NULL */
} route_t;

/* In all of these, `after` is the request's position or NULL, and the caller has a reference to `pool`. */

/* Returns the pool or the part to borrow from. router_conclude() must follow that borrow's wait. */
WITHOUT(pool_lock) pool_t *router_choose(pool_t *pool, route_t *route, const char *after, const waiter_t *waiter);
/* Returns whether a wait that has failed should be made again elsewhere; if so, the failure is forgotten.
 * Never blocks, and leaves the thread's last error alone. */
bool router_conclude(pool_t *pool, route_t *route, waiter_t *waiter);
/* Whether waiter->entry is fresh enough. If not, it is given back. May take a round trip. */
WITHOUT(pool_lock) bool router_approve(pool_t *pool, route_t *route, const char *after, waiter_t *waiter);
/* Before another attempt. If the last one lost its connection, the next goes elsewhere. */
void router_note_retry(pool_t *pool, route_t *route, pool_status_t status);

/* borrow_and_wait(), by way of the above. */
pool_status_t router_borrow(pool_t *pool, route_t *route, const char *after, waiter_t *waiter, pool_conn_t *conn);

#endif
