/* Brackets every driver call on a session, so that other threads can stop just that call.
 *
 * A statement is stopped in two stages. First the driver interrupts it, or has the server cancel
 * it, which spares the session. If the call has not returned after a grace, the session is cut. */
#ifndef LIBPOOL_CALL_H
#define LIBPOOL_CALL_H

#include "core.h"

/* False, and no call may follow, if the session was cut. `sql` is for operators, and may be NULL. */
bool call_begin(entry_t *entry, call_kind_t kind, int64_t deadline, const char *sql);
/* The same for CALL_STATEMENT, whose deadline follows from the loan's timeout or the pool's. */
bool call_begin_statement(entry_t *entry, const char *sql);
/* Refreshes entry->session_state. Returns why the call was stopped, or POOL_OK if it was not. */
pool_status_t call_end(entry_t *entry);

static inline int64_t call_upkeep_deadline(const pool_t *pool)
{
    return clock_after(clock_now(), option_of(pool, OPTION_VALIDATION_TIMEOUT));
}

/* Gives the entry a session, or with NULL takes it away. The caller frees the old one afterwards. */
void call_attach(entry_t *entry, pool_session_t *session);
/* Notes whether the program may be using the native handle. False if the session was cut. */
bool call_expose(entry_t *entry, bool exposed);
/* For a worker: waits for any call on a cut session to end. False if native calls may go on. */
bool call_await_quiet(entry_t *entry);

/* With no lock: the watchdog has seen the entry's deadline pass. */
void call_expire(entry_t *entry);

/* These need the pool's lock. */
void call_follow_timeout(pool_t *pool, entry_t *entry); /* query_timeout has changed */
void call_cut(pool_t *pool, entry_t *entry, pool_status_t why);
void call_cancel_done(pool_t *pool, entry_t *entry, bool delivered);

#endif
