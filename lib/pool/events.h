/* A pool's recent changes, failures and leaks, and who caused them. */
#ifndef LIBPOOL_EVENTS_H
#define LIBPOOL_EVENTS_H

#include "base/log.h"

/* Under the pool's lock. Logs it too, unless it repeats the last one. `kind` is a literal. */
PRINTF_LIKE(4, 5) void event_add(pool_t *pool, int priority, const char *kind, const char *format, ...);
void events_clear(pool_t *pool);

/* Whether this thread acts for someone who no longer waits for the answer. */
bool actor_dismissed(void);

#endif
