/* Changing the options of a running pool. */
#ifndef LIBPOOL_RECONFIGURE_H
#define LIBPOOL_RECONFIGURE_H

#include "pool/pool_state.h"

/* Derives settings from the pool's without the lock, and returns with it, and with a reference to the pool, if that
 * worked. */
TAKES_IF(true, pool_lock)
bool reconfigure_lock(pool_t *pool, const char *function, const pool_config_t *changes, settings_t **settings,
                      pool_status_t *status);

/* Takes over `settings`, with an event and all that follows from the change. Returns the old ones, for the caller to
 * drop without the lock. */
NEEDS(pool_lock) settings_t *reconfigure_apply(pool_t *pool, settings_t *settings, bool evict, const char *kind);

#endif
