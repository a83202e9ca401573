/* A scout asks one host, again and again, how far it has got. Each has a thread and a connection of its own, so
 * neither a frozen host nor a pool that is fully lent holds up the others. */
#ifndef LIBPOOL_SCOUT_H
#define LIBPOOL_SCOUT_H

#include "replicas/replica_set.h"

/* Its thread, which comes with a reference to the pool and ends when that closes. */
void *scout_run(void *arg);
/* Has it give up its connection, and any check that is under way. */
NEEDS(pool_lock) void scout_recall(scout_t *scout);
/* Whether its host has kept it waiting for too long. A connect may go on for all of login_timeout. */
NEEDS(pool_lock) bool scout_is_overdue(const scout_t *scout, int64_t now);
/* The quickest of its latest round trips, or 0 until there are enough to trust. */
NEEDS(pool_lock) int64_t scout_round_trip(const scout_t *scout);

#endif
