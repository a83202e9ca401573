/* Stops driver calls from another thread.
 *
 * A statement is stopped in two stages. First the driver interrupts it, or has the server cancel
 * it, which spares the session. If the call has not returned after a grace, the session is cut. */
#ifndef LIBPOOL_CANCEL_H
#define LIBPOOL_CANCEL_H

#include "pool/pool_state.h"

/* With no lock: the watchdog has seen the entry's deadline pass. */
void cancel_overdue(entry_t *entry);

/* These need the pool's lock. */
void cancel_follow_timeout(pool_t *pool, entry_t *entry); /* query_timeout has changed */
void cancel_by_cutting(pool_t *pool, entry_t *entry, pool_status_t why);
void cancel_done(pool_t *pool, entry_t *entry, bool delivered);

#endif
