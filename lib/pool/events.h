/* A pool's recent changes, failures and leaks, and who caused them. */
#ifndef LIBPOOL_EVENTS_H
#define LIBPOOL_EVENTS_H

#include "pool/event_report.h"
#include "pool/pool_state.h"

#define EVENT_SLOW_STATEMENT "slow_statement"

/* Logs it too, unless it is a failure that repeats the last one. `kind` is a literal. */
NEEDS(pool_lock)
PRINTF_LIKE(4, 5) void event_add(pool_t *pool, int priority, const char *kind, const char *format, ...);
NEEDS(pool_lock) void events_clear(pool_t *pool);

/* Whether this thread acts for someone who no longer waits for the answer. */
bool actor_dismissed(void);

/* Events that this thread causes name `actor` from now on. NULL is the program itself. */
void events_act_as(actor_t *actor);
/* Oldest first. `visit` runs with no lock held. */
pool_status_t events_visit(pool_t *pool, void (*visit)(void *arg, const event_report_t *event), void *arg);

#endif
