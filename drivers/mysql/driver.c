/* The MySQL and MariaDB driver's table. */
#include "literal.h"
#include "session.h"

const pool_host_t *core;

/* Makes a call that talks to the server, unless the session is broken or has a reply to read first. */
#define FRAMED(call)                                                                             \
    session_leave(session, !session_enter(session, true)                   ? session_lost(error) \
                           : session_check_idle(session, error) != POOL_OK ? POOL_MISUSE         \
                                                                           : (call))

static pool_status_t ready(pool_session_t *session, pool_error_t *error)
{
    return FRAMED(session_ready(session, error));
}

static pool_status_t ping(pool_session_t *session, pool_error_t *error)
{
    return FRAMED(session_ping(session, error));
}

static pool_status_t check_writable(pool_session_t *session, pool_error_t *error)
{
    return FRAMED(session_check_writable(session, error));
}

static pool_status_t reset(pool_session_t *session, pool_error_t *error)
{
    return FRAMED(session_reset(session, error));
}

static pool_status_t begin(pool_session_t *session, bool read_only, pool_error_t *error)
{
    return FRAMED(session_begin(session, read_only, error));
}

static pool_status_t commit(pool_session_t *session, pool_error_t *error)
{
    return FRAMED(session_commit(session, error));
}

/* The server rolls back by itself what a lost connection had begun. */
static pool_status_t rollback(pool_session_t *session, pool_error_t *error)
{
    return session_leave(session, session_enter(session, true) ? session_rollback(session, error) : POOL_OK);
}

static pool_status_t execute(pool_session_t *session, const pool_statement_t *statement, pool_outcome_t *outcome,
                             pool_error_t *error)
{
    return FRAMED(session_execute(session, statement, outcome, error));
}

static pool_status_t script(pool_session_t *session, const char *sql, pool_outcome_t *outcome, pool_error_t *error)
{
    return FRAMED(session_script(session, sql, outcome, error));
}

static pool_status_t recover(pool_session_t *session, pool_error_t *error)
{
    return session_leave(session, session_enter(session, true) ? session_recover(session, error) : session_lost(error));
}

static const pool_driver_t driver = {
    .size = sizeof driver,
    .version = POOL_DRIVER_VERSION,
    .name = "mysql",
    .parameters = target_parameters,
    .parameter_count = PARAMETER_COUNT,
    .parameter_size = sizeof(pool_parameter_t),
    .target_new = target_new,
    .target_free = target_free,
    .session_new = session_new,
    .connect = session_connect,
    .ready = ready,
    .disconnect = session_disconnect,
    .session_free = session_free,
    .describe = session_describe,
    .native = session_native,
    .state = session_state,
    .alive = session_alive,
    .ping = ping,
    .check_writable = check_writable,
    .reset = reset,
    .begin = begin,
    .commit = commit,
    .rollback = rollback,
    .execute = execute,
    .script = script,
    .next = result_next,
    .column_name = result_column_name,
    .finish = result_finish,
    .cancel = session_cancel,
    .recover = recover,
    .cut = session_cut,
    .abandon = session_abandon,
    SQL_SLOTS
};

const pool_driver_t *pool_driver_init(const pool_host_t *host)
{
    core = host;
    return literal_init() && client_init() ? &driver : NULL;
}
