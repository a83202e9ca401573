/* Transactions, and what the pool is told of a session's state. */
#ifndef LIBPOOL_SQLITE_TRANSACTION_H
#define LIBPOOL_SQLITE_TRANSACTION_H

#include "session.h"

pool_status_t transaction_begin(pool_session_t *session, bool read_only, pool_error_t *error);
pool_status_t transaction_commit(pool_session_t *session, pool_error_t *error);
pool_status_t transaction_rollback(pool_session_t *session, pool_error_t *error);
void transaction_set_mode(pool_session_t *session, unsigned mode, pool_isolation_t isolation);
pool_status_t transaction_check_deferred(pool_session_t *session, pool_error_t *error);
unsigned transaction_state(pool_session_t *session);

#endif
