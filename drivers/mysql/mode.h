/* Applies what set_mode() asked for: read-only transactions, an isolation level, and nesting.
 *
 * session_begin() puts the mode into its own statements, which leaves the session as it was. A
 * transaction that begins in any other way needs the session's defaults changed. The session then
 * reports POOL_SESSION_UNFINISHED, so the core calls rollback(), which restores them. */
#ifndef LIBPOOL_MYSQL_MODE_H
#define LIBPOOL_MYSQL_MODE_H

#include "session.h"

bool mode_forbids(const pool_session_t *session, unsigned traits);
/* Says why mode_forbids() a statement with these traits. */
pool_status_t mode_refuse(const pool_session_t *session, unsigned traits, pool_error_t *error);
/* Changes the session's defaults if a statement with these traits may begin a transaction. */
pool_status_t mode_apply(pool_session_t *session, unsigned traits, pool_error_t *error);
/* Sets the isolation level of the transaction that the caller is about to begin. */
pool_status_t mode_isolate_next(pool_session_t *session, pool_error_t *error);
/* Undoes mode_apply(). */
pool_status_t mode_restore(pool_session_t *session, pool_error_t *error);

#endif
