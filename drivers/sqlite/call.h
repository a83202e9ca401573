/* What every call of a slot that runs SQL begins and ends with. */
#ifndef LIBPOOL_SQLITE_CALL_H
#define LIBPOOL_SQLITE_CALL_H

#include "waiting.h"
#include "wal.h"

/* Opens a stretch of SQLite calls that shares one busy_timeout. Returns SQLITE_OK or SQLITE_INTERRUPT. */
static inline int call_start(pool_session_t *session)
{
    session->in_call = true;
    session->must_finish = false;
    session->last_turn = TURN_TAKEN;
    session->patience = session->target->busy_timeout;
    return stop_bits(session) ? SQLITE_INTERRUPT : SQLITE_OK;
}

static inline void call_end(pool_session_t *session)
{
    if (session->has_turn && sqlite3_get_autocommit(session->db))
        wal_keep_within_limit(session);
    session->in_call = false;
    session->call_just_ended = true;
    if (session->has_turn || session->read_transaction)
        turn_settle(session);
}

#endif
