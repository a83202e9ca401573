/* What the server's and the client library's errors mean, for the caller and for the session. */
#include "session.h"

#include <stdio.h>

/* Numbers that each library's header lacks, or gives other names. */
enum {
    CHANGED_SINCE_READ = 1020,
    TABLE_READ_ONLY = 1036,
    NODE_NOT_READY = 1047,
    AMBIGUOUS_COLUMN = 1052,
    SHUTTING_DOWN = 1053,
    CONNECTION_ABORTED = 1152,
    PACKET_TOO_LARGE = 1153,
    NEW_CONNECTION_ABORTED = 1184,
    LOCK_WAIT_TIMEOUT = 1205,
    DEADLOCK = 1213,
    OPTION_PREVENTS = 1290,
    INTERRUPTED = 1317,
    NO_DEFAULT_VALUE = 1364,
    XA_DEADLOCK = 1614,
    READ_ONLY_TRANSACTION = 1792,
    READ_ONLY_MODE = 1836,
    MARIADB_KILLED = 1927,
    MARIADB_TIME_LIMIT = 1969,
    LOCAL_FILE_REFUSED = 2068,
    MYSQL_TIME_LIMIT = 3024,
    MYSQL_NAMED_LOCK_DEADLOCK = 3058,
    MYSQL_GROUP_CONFLICT = 3101,
    MYSQL_KILLED = 3169,
    MYSQL_LOCK_NOWAIT = 3572,
    MYSQL_CHECK_VIOLATED = 3819,
    MYSQL_SCHEMA_READ_ONLY = 3989,
    MYSQL_IDLE_TOO_LONG = 4031,
};

typedef struct {
    unsigned code;
    char sqlstate[SQLSTATE_LENGTH + 1];
    char message[MYSQL_ERRMSG_SIZE];
} failure_t;

/* Connector/C leaves some errors of a statement on its connection. */
static void take_failure(failure_t *failure, MYSQL *mysql, MYSQL_STMT *prepared)
{
    bool own = prepared && mysql_stmt_errno(prepared) != 0;
    failure->code = own ? mysql_stmt_errno(prepared) : mysql_errno(mysql);
    snprintf(failure->sqlstate, sizeof failure->sqlstate, "%s",
             own ? mysql_stmt_sqlstate(prepared) : mysql_sqlstate(mysql));
    snprintf(failure->message, sizeof failure->message, "%s", own ? mysql_stmt_error(prepared) : mysql_error(mysql));
}

static bool from_client(unsigned code)
{
    return code == 0 || (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR);
}

static pool_status_t status_on_mysql(unsigned code)
{
    switch (code) {
    case MYSQL_KILLED:
    case MYSQL_IDLE_TOO_LONG:
        return POOL_DISCONNECTED;
    case MYSQL_NAMED_LOCK_DEADLOCK:
    case MYSQL_GROUP_CONFLICT:
    case MYSQL_LOCK_NOWAIT:
        return POOL_BUSY;
    case MYSQL_CHECK_VIOLATED:
        return POOL_CONSTRAINT;
    case MYSQL_SCHEMA_READ_ONLY:
        return POOL_READ_ONLY;
    case MYSQL_TIME_LIMIT:
        return POOL_TIMEOUT;
    default:
        return POOL_SQL;
    }
}

static pool_status_t status_of(const failure_t *failure, bool mariadb)
{
    switch (failure->code) {
    case CR_OUT_OF_MEMORY:
        return POOL_NOMEM;
    case NODE_NOT_READY:
    case SHUTTING_DOWN:
    case CONNECTION_ABORTED:
    case NEW_CONNECTION_ABORTED:
    case MARIADB_KILLED:
        return POOL_DISCONNECTED;
    case CHANGED_SINCE_READ:
    case LOCK_WAIT_TIMEOUT:
    case DEADLOCK:
    case XA_DEADLOCK:
        return POOL_BUSY;
    case TABLE_READ_ONLY:
    case READ_ONLY_TRANSACTION:
    case READ_ONLY_MODE:
        return POOL_READ_ONLY;
    case OPTION_PREVENTS: /* the option's name is the same in every language */
        return strstr(failure->message, "read-only") || strstr(failure->message, "read_only") ? POOL_READ_ONLY
                                                                                              : POOL_SQL;
    case NO_DEFAULT_VALUE:
        return POOL_CONSTRAINT;
    case MARIADB_TIME_LIMIT:
        return POOL_TIMEOUT;
    case AMBIGUOUS_COLUMN: /* has a constraint's SQLSTATE */
    case CR_NET_PACKET_TOO_LARGE:
    case LOCAL_FILE_REFUSED:
        return POOL_SQL;
    default:
        if (from_client(failure->code))
            return POOL_DISCONNECTED;
        if (strncmp(failure->sqlstate, "23", 2) == 0)
            return POOL_CONSTRAINT;
        return mariadb ? POOL_SQL : status_on_mysql(failure->code);
    }
}

bool session_met_conflict(pool_session_t *session)
{
    failure_t failure = {.code = mysql_errno(session->mysql)};
    return status_of(&failure, session->server.mariadb) == POOL_BUSY;
}

static bool shows_demotion(const pool_session_t *session, unsigned code)
{
    return (code == OPTION_PREVENTS || code == READ_ONLY_MODE) && session->target->wants_primary &&
           !session->target->read_only && !(session->server_status & SERVER_STATUS_IN_TRANS_READONLY);
}

/* A plain statement under autocommit leaves no transaction behind. A kill may have been of the connection. */
static bool status_is_in_doubt(const pool_session_t *session, unsigned code, unsigned traits)
{
    return session_may_be_in_transaction(session) || (traits & (SQL_MAY_COMMIT | SQL_SOILS)) || code == INTERRUPTED;
}

/* This statement spares the diagnostics. A kill that came too late for its own may hit the first try. */
void session_refresh(pool_session_t *session)
{
    for (int tries = 0; tries < 2; tries++) {
        MYSQL_RES *nothing = NULL;
        if (mysql_query(session->mysql, "SHOW WARNINGS LIMIT 0") == 0 &&
            (nothing = mysql_store_result(session->mysql))) {
            mysql_free_result(nothing);
            session_observe(session, 0);
            return;
        }
        if (mysql_errno(session->mysql) != INTERRUPTED)
            break;
    }
    session_break(session);
}

pool_status_t session_report(const pool_session_t *session, pool_error_t *error, pool_status_t status,
                             const char *sqlstate, unsigned code, const char *message)
{
    /* While it connects, the pool may be trying several hosts. */
    if (!session->server.met)
        return core->fail(error, status, sqlstate, (int)code, "%s: %s", session->server.address, message);
    if (!session->script.start)
        return core->fail(error, status, sqlstate, (int)code, "%s", message);
    size_t line = 1;
    for (const char *at = session->script.start; at < session->script.statement; at++)
        line += *at == '\n';
    return core->fail(error, status, sqlstate, (int)code, "line %zu: %s", line, message);
}

pool_status_t session_fail(pool_session_t *session, MYSQL_STMT *prepared, unsigned traits, pool_error_t *error)
{
    failure_t failure;
    take_failure(&failure, session->mysql, prepared);
    pool_status_t status = status_of(&failure, session->server.mariadb);
    session->was_killed = failure.code == INTERRUPTED;
    bool too_large = failure.code == PACKET_TOO_LARGE || failure.code == CR_NET_PACKET_TOO_LARGE;
    if (status == POOL_READ_ONLY && shows_demotion(session, failure.code))
        session->state |= POOL_SESSION_DEMOTED;
    if (status == POOL_BUSY && session_may_be_in_transaction(session))
        session->state |= POOL_SESSION_UNDONE;
    /* A procedure that failed has not said what it changed. */
    if (traits & SQL_CALLS)
        session_suspect(session);

    if (status == POOL_DISCONNECTED || status == POOL_NOMEM || too_large || !client_connected(session->mysql))
        session_break(session);
    else if (status_is_in_doubt(session, failure.code, traits))
        session_refresh(session);

    if ((session->state & POOL_SESSION_BROKEN) && status == POOL_SQL && !too_large)
        status = POOL_DISCONNECTED;
    if (status == POOL_DISCONNECTED && (traits & SQL_COMMITS))
        status = POOL_COMMIT_UNKNOWN;
    return session_report(session, error, status, failure.sqlstate, failure.code,
                          failure.code ? failure.message : "the connection to the server was lost");
}

pool_status_t session_lost(pool_error_t *error)
{
    return core->fail(error, POOL_DISCONNECTED, "08S01", CR_SERVER_GONE_ERROR, "the connection to the server was lost");
}

/* The server would hang up, often before its reason could be read. */
pool_status_t session_check_size(const pool_session_t *session, size_t size, pool_error_t *error)
{
    if (session->server.max_packet == 0 || size < session->server.max_packet)
        return POOL_OK;
    char message[160];
    snprintf(message, sizeof message,
             "the statement is too large: it takes %zu bytes, and the server's max_allowed_packet is %lu", size,
             session->server.max_packet);
    return session_report(session, error, POOL_SQL, "08S01", PACKET_TOO_LARGE, message);
}

/* Even a call that the library refuses would forget what it takes to read those results. */
pool_status_t session_check_idle(const pool_session_t *session, pool_error_t *error)
{
    if (client_idle(session->mysql))
        return POOL_OK;
    return core->fail(error, POOL_MISUSE, NULL, 0, "the native handle has unread results");
}
