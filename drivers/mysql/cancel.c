/* Stops a session's statement from a second connection. */
#include "session.h"

#include <stdio.h>

enum { NO_SUCH_THREAD = 1094 };

/* After a restart, or behind a balancer, the victim's number belongs to someone else. The run is
 * told by UUID_SHORT(), whose upper bits are the time at which the server started. */
static pool_status_t kill_on_same_server(pool_session_t *killer, const pool_session_t *victim, pool_error_t *error)
{
    rows_t rows = {0};
    pool_status_t status = session_run(killer, "SELECT " SERVER_RUN_SQL " LIMIT 1", &rows, error);
    const pool_value_t *run = status == POOL_OK ? rows_take(&rows) : NULL;
    bool same = run && run->size > 0 && strcmp(run->as.bytes, victim->server.run) == 0 &&
                killer->server.id != victim->server.id;
    rows_free(&rows);
    if (status != POOL_OK)
        return status;
    if (!same)
        return core->fail(error, POOL_CONNECT, NULL, 0, "%s is no longer the server that was given the statement",
                          killer->server.address);
    char sql[48];
    snprintf(sql, sizeof sql, "KILL %s %lu", victim->wire.cut ? "CONNECTION" : "QUERY", victim->server.id);
    if (mysql_query(killer->mysql, sql) == 0 || mysql_errno(killer->mysql) == NO_SUCH_THREAD)
        return POOL_OK;
    return session_fail(killer, NULL, 0, error);
}

pool_status_t session_cancel(pool_session_t *session, const pool_login_t *login, pool_error_t *error)
{
    if (!session->server.run)
        return POOL_OK;
    pool_session_t *killer = session_new((pool_target_t *)session->target);
    if (!killer)
        return out_of_memory(error);
    sigpipe_t sigpipe;
    sigpipe_hold(&sigpipe);
    pool_status_t status = session_dial(killer, login, true, error);
    if (status == POOL_OK)
        status = kill_on_same_server(killer, session, error);
    session_disconnect(killer);
    session_free(killer);
    sigpipe_release(&sigpipe, true);
    return status;
}

/* A kill that arrived after its statement had ended is spent on one of the driver's own. */
pool_status_t session_recover(pool_session_t *session, pool_error_t *error)
{
    if (session->stream)
        session->unsettled = true;
    else
        session_refresh(session);
    return session->state & POOL_SESSION_BROKEN ? session_lost(error) : POOL_OK;
}
