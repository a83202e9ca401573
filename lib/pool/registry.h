/* The pools of the process: their memory, their names, and finding them. */
#ifndef LIBPOOL_REGISTRY_H
#define LIBPOOL_REGISTRY_H

#include "pool/pool_state.h"

/* A named pool with one reference and no thread. Takes over `settings` and `source`, also on failure. */
pool_status_t registry_create(settings_t *settings, char *source, pool_t **pool);
/* Shows it to operators. */
void registry_publish(pool_t *pool);
/* Hides it again, and frees its name. */
void registry_withdraw(pool_t *pool);
/* Its last reference has gone. */
void registry_recycle(pool_t *pool);
bool registry_is_empty(void);

/* Under registry_lock: every pool that has a reference, and every one that waits to be used again. */
pool_t *registry_first(void);
pool_t *registry_first_spare(void);
/* In a forked child: drops the closed pools, which only the parent's threads were keeping. */
void registry_forget_closed(void);

#endif
