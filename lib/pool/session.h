/* The pool's own driver calls on an entry's session. The entry's owner makes them, with no lock. */
#ifndef LIBPOOL_SESSION_H
#define LIBPOOL_SESSION_H

#include "pool/driver_call.h"

/* Tries each host of entry->settings in turn. */
pool_status_t session_open(entry_t *entry, pool_error_t *error);
pool_status_t session_check_writable(entry_t *entry, pool_error_t *error);
/* For a probe: a test query that fails would have every connection closed as dead. */
pool_status_t session_try_test_query(entry_t *entry, pool_error_t *error);
/* Makes no round trip. */
bool session_is_alive(entry_t *entry);
/* Always has the whole validation_timeout, so that a failure is the connection's fault. */
bool session_validate(entry_t *entry);
/* After a loan whose rows are closed: rolls back, resets if need be, and forgets the loan.
 * Returns whether the session can be lent again, and if not, why. */
bool session_clean(entry_t *entry, close_reason_t *reason);
void session_close(entry_t *entry);

/* These two are for a worker, while someone else may own the entries. */
/* All are on one server. A driver without cancel_all() gets one at a time. */
pool_status_t session_cancel(entry_t *const *entries, pool_cancel_result_t *results, size_t count);
void session_free_locks(entry_t *entry);

/* Its host is silent, and a connect would wait out login_timeout there. So new ones start with the next. */
void session_shun_host(const entry_t *entry);

/* Runs the destructor that pool_conn_set_data() was given. */
void session_drop_data(entry_t *entry);

enum { MOST_CANCELS_AT_ONCE = 256 };

#define SESSION_UNSETTLED \
    (POOL_SESSION_IN_TRANSACTION | POOL_SESSION_UNFINISHED | POOL_SESSION_UNDONE | SESSION_CANCEL_LOOMS)

static inline bool session_needs_reset(const pool_t *pool, const entry_t *entry)
{
    int64_t policy = option_of(pool, OPTION_SESSION_RESET);
    if (PEEK(entry->session_state) & POOL_SESSION_DIRTY)
        return policy != RESET_NEVER;
    return policy == RESET_ALWAYS || (policy == RESET_AUTO && entry->loan.used_native);
}

#endif
