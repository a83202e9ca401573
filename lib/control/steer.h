/* The steps that steering commands are made of. Except for the first, they need the pool's lock. */
#ifndef LIBPOOL_STEER_H
#define LIBPOOL_STEER_H

#include "pool/pool_state.h"

/* Takes the lock if the pool can be steered now, and otherwise fails without it. */
pool_status_t steer_lock(pool_t *pool, const char *function);
/* Derives settings from the pool's without the lock, and returns with it if that worked. */
pool_status_t steer_lock_with(pool_t *pool, const char *function, const pool_config_t *changes, settings_t **settings);

/* Takes over `settings`, and returns the old ones for the caller to drop without the lock. */
settings_t *install_settings(pool_t *pool, settings_t *settings);
/* The same for a running pool, with an event and all that follows from the change. */
settings_t *steer_apply(pool_t *pool, settings_t *settings, bool evict, const char *kind);

void steer_resume(pool_t *pool, const char *message);
pool_status_t steer_check_suspension_allowed(const pool_t *pool);
/* Waits until nothing is on loan. With `spare_waiters`, gives up before a waiter would time out. */
pool_status_t steer_drain(pool_t *pool, int64_t timeout_ms, bool spare_waiters);
/* Whether a steering call that waits must stop: the pool has closed, or its caller has gone. */
pool_status_t steer_check_wanted(const pool_t *pool);

#endif
