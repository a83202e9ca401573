/* Finds out how the server reads a session's SQL.
 *
 * The greeting and the status flags give a guess for free, but they leave out MySQL's ANSI_QUOTES
 * and can be stale. So the server is asked when a text's meaning depends on the answer. */
#ifndef LIBPOOL_MYSQL_DIALECT_H
#define LIBPOOL_MYSQL_DIALECT_H

#include "session.h"

/* The server's answer if that still holds, and otherwise the guess. No I/O. */
dialect_t dialect_of(const pool_session_t *session);
bool dialect_is_certain(const pool_session_t *session);
/* Asks the server, unless the dialect is certain. */
pool_status_t dialect_learn(pool_session_t *session, pool_error_t *error);
/* Sets `*scan` to what `read` finds in the session's dialect, and moves `lexer` past that. */
pool_status_t dialect_scan(pool_session_t *session, lexer_t *lexer, scan_t (*read)(lexer_t *), scan_t *scan,
                           pool_error_t *error);

#endif
