/* A pool's part in a limit that several processes share. */
#ifndef LIBPOOL_SHARING_H
#define LIBPOOL_SHARING_H

#include "pool/pool_state.h"

/* For a new pool, and for `settings` that are about to apply: opens shared_limit_file, and writes a changed limit. */
NEEDS(pool_lock) pool_status_t sharing_check(pool_t *pool, const settings_t *settings);
NEEDS(pool_lock) void sharing_apply(pool_t *pool, bool limit_was_set);
/* When the pool is recycled. */
NEEDS(pool_lock) void sharing_close(pool_t *pool);
/* In a forked child, whose places are the parent's. */
NEEDS(pool_lock) void sharing_forget(pool_t *pool);
/* The places that all the pools have together, or 0 without a shared limit. */
NEEDS(pool_lock) size_t sharing_in_use(pool_t *pool);

#endif
