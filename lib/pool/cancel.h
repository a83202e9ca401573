/* Stops a statement from another thread: here a timeout or a cancel becomes a KILL.
 *
 * First the driver interrupts the statement, or has the server cancel it, which spares the session. If
 * the call has not returned after a grace, the session is cut; see kill_list.h for what follows. */
#ifndef LIBPOOL_CANCEL_H
#define LIBPOOL_CANCEL_H

#include "pool/pool_state.h"

/* The watchdog has seen the entry's deadline pass. */
WITHOUT(pool_lock) void cancel_overdue(entry_t *entry);
/* Like pool_cancel(), and the loan's later statements fail too. An ended loan is left alone. */
WITHOUT(pool_lock) void cancel_loan(pool_conn_t conn);

/* query_timeout has changed. */
void cancel_follow_timeout(pool_t *pool, entry_t *entry);
NEEDS(pool_lock) void cancel_by_cutting(pool_t *pool, entry_t *entry, pool_status_t why);
/* A gentle stop has set out, or has reached the server, so its grace starts anew. */
NEEDS(entry_lock) void cancel_extend_grace(entry_t *entry);
/* A gentle stop has failed, so the session is cut. */
NEEDS(pool_lock) NEEDS(entry_lock) void cancel_give_up(pool_t *pool, entry_t *entry);

#endif
