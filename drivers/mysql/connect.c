/* Opens a session, checks on it, restores it and closes it. */
#include "session.h"

#include <stdio.h>

enum { DEFAULT_PORT = 3306 };

/* Servers without roles skip the comments. */
#define LOGIN_SQL "CONCAT_WS(' ', CURRENT_USER() /*!80000 , CURRENT_ROLE() */ /*M!100005 , CURRENT_ROLE() */)"
#define WRITABLE_SQL "CONCAT(@@read_only) IN ('0', 'OFF') AND NOT @@innodb_read_only"
/* A Galera node that is not ready still answers a query without a table. The limit overrides sql_select_limit. */
#define FROM_ONE_ROW " FROM (SELECT 1) AS one LIMIT 1"

static const char *text_of(const pool_value_t *value)
{
    return value->type == POOL_TEXT || value->type == POOL_BLOB ? value->as.bytes : "";
}

static void name_address(pool_session_t *session, const char *host, unsigned port)
{
    char *address = session->server.address;
    const char *socket = session->target->parameters[PARAMETER_SOCKET];
    if (port)
        snprintf(address, sizeof session->server.address, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
    else
        snprintf(address, sizeof session->server.address, "%s", socket ? socket : "localhost");
}

static pool_status_t dial_failed(const pool_session_t *session, const dial_t *dial, pool_error_t *error)
{
    const char *address = session->server.address;
    char reason[128];
    if (dial->system_error)
        return core->fail(error, POOL_CONNECT, "HY000", CR_CONN_HOST_ERROR, "%s: %s", address,
                          strerror_r(dial->system_error, reason, sizeof reason));
    return core->fail(error, POOL_CONNECT, mysql_sqlstate(dial->mysql), (int)mysql_errno(dial->mysql), "%s: %s",
                      address, mysql_error(dial->mysql));
}

pool_status_t session_dial(pool_session_t *session, const pool_login_t *login, bool to_cancel, pool_error_t *error)
{
    const pool_target_t *target = session->target;
    bool local = !login->host || target->parameters[PARAMETER_SOCKET];
    if (local && login->host && strcmp(login->host, "localhost") != 0)
        return core->fail(error, POOL_CONNECT, NULL, 0, "the URL names both a socket and the host %s", login->host);
    dial_t dial = {
        .wire = &session->wire,
        .target = target,
        .login = login,
        .database = to_cancel ? NULL : target->database,
        .port = local         ? 0
                : login->port ? login->port
                              : DEFAULT_PORT,
        .bounded = to_cancel,
    };
    name_address(session, login->host, dial.port);
    bool connected = client_connect(&dial);
    MYSQL *mysql = session->mysql = session->reply.mysql = dial.mysql;
    if (!connected)
        return dial_failed(session, &dial, error);

    session->server.id = mysql_thread_id(mysql);
    session->server.mariadb = strstr(mysql_get_server_info(mysql), "MariaDB") != NULL;
    session->server.encrypted = mysql_get_ssl_cipher(mysql) != NULL;
    /* Connector/C goes on in the clear when the server offers no TLS. */
    if (target->tls >= TLS_REQUIRED && !session->server.encrypted)
        return core->fail(error, POOL_CONNECT, "HY000", CR_SSL_CONNECTION_ERROR,
                          "%s: ssl_mode requires TLS, and the server does not offer it", session->server.address);
    if (dial.port)
        wire_keep_alive(&session->wire);
    return POOL_OK;
}

/* The server judges the character set's name first, since Oracle's library prints about one that it
 * does not know. The library mostly learns of the change from the reply. */
static pool_status_t set_up(pool_session_t *session, pool_error_t *error)
{
    const char *charset = session->target->parameters[PARAMETER_CHARSET];
    char sql[128];
    snprintf(sql, sizeof sql, "SET NAMES '%s', autocommit = 1, session_track_state_change = ON", charset);
    pool_status_t status = session_run(session, sql, NULL, error);
    if (status == POOL_OK && strcmp(mysql_character_set_name(session->mysql), charset) != 0 &&
        mysql_set_character_set(session->mysql, charset) != 0)
        return session_fail(session, NULL, 0, error);
    return status;
}

static pool_status_t not_writable(const pool_session_t *session, pool_error_t *error)
{
    return core->fail(error, POOL_READ_ONLY, NULL, 0, "%s: the server is read-only", session->server.address);
}

static pool_status_t meet_server(pool_session_t *session, pool_error_t *error)
{
    enum { WRITABLE, RUN, LOGIN, MAX_PACKET, INIT_CONNECT };
    static const char sql[] = "SELECT " WRITABLE_SQL ", " SERVER_RUN_SQL ", " LOGIN_SQL
                              ", @@max_allowed_packet, LENGTH(@@init_connect) > 0" FROM_ONE_ROW;
    server_t *server = &session->server;
    rows_t rows = {0};
    pool_status_t status = session_run(session, sql, &rows, error);
    if (status == POOL_OK) {
        const pool_value_t *row = rows_take(&rows);
        server->run = strdup(text_of(&row[RUN]));
        server->login = strdup(text_of(&row[LOGIN]));
        server->max_packet = (unsigned long)row[MAX_PACKET].as.integer;
        server->has_init_connect = row[INIT_CONNECT].as.integer != 0;
        if (!server->run || !server->login)
            status = out_of_memory(error);
        else if (session->target->wants_primary && !row[WRITABLE].as.integer)
            status = not_writable(session, error);
    }
    rows_free(&rows);
    return status;
}

pool_status_t session_connect(pool_session_t *session, const pool_login_t *login, pool_error_t *error)
{
    sigpipe_hold(&session->sigpipe);
    pool_status_t status = session_dial(session, login, false, error);
    if (status == POOL_OK)
        status = set_up(session, error);
    if (status == POOL_OK)
        status = meet_server(session, error);
    sigpipe_release(&session->sigpipe, status != POOL_OK);
    return status == POOL_OK || status == POOL_READ_ONLY || status == POOL_NOMEM ? status : POOL_CONNECT;
}

pool_status_t session_ready(pool_session_t *session, pool_error_t *error)
{
    static const char *const levels[] = {
        [POOL_ISOLATION_DEFAULT] = "",
        [POOL_ISOLATION_READ_UNCOMMITTED] = "ISOLATION LEVEL READ UNCOMMITTED",
        [POOL_ISOLATION_READ_COMMITTED] = "ISOLATION LEVEL READ COMMITTED",
        [POOL_ISOLATION_REPEATABLE_READ] = "ISOLATION LEVEL REPEATABLE READ",
        [POOL_ISOLATION_SERIALIZABLE] = "ISOLATION LEVEL SERIALIZABLE",
    };
    const char *level = levels[session->target->isolation];
    const char *access = session->target->read_only ? "READ ONLY" : "";
    pool_status_t status = POOL_OK;
    if (*level || *access) {
        char sql[96];
        snprintf(sql, sizeof sql, "SET SESSION TRANSACTION %s%s%s", level, *level && *access ? ", " : "", access);
        status = session_run(session, sql, NULL, error);
    }
    if (status == POOL_OK)
        session->state &= ~POOL_SESSION_DIRTY;
    return status;
}

static pool_status_t cannot_restore(const char *what, pool_error_t *error)
{
    return core->fail(error, POOL_SQL, NULL, 0, "a reset cannot restore %s", what);
}

/* The server's reset keeps the account, its roles and the current database. */
static pool_status_t restore_login(pool_session_t *session, pool_error_t *error)
{
    const char *database = session->target->database;
    rows_t rows = {0};
    pool_status_t status = session_run(session, "SELECT " LOGIN_SQL ", DATABASE() LIMIT 1", &rows, error);
    if (status == POOL_OK) {
        const pool_value_t *row = rows_take(&rows);
        if (strcmp(text_of(&row[0]), session->server.login) != 0)
            status = cannot_restore("the account or its roles", error);
        else if (!database && row[1].type != POOL_NULL)
            status = cannot_restore("the lack of a current database", error);
        else if (database && strcmp(text_of(&row[1]), database) != 0 && mysql_select_db(session->mysql, database) != 0)
            status = session_fail(session, NULL, 0, error);
    }
    rows_free(&rows);
    return status;
}

/* The server's reset comes first even where it is not enough, since it frees every lock at once. */
pool_status_t session_reset(pool_session_t *session, pool_error_t *error)
{
    if (mysql_reset_connection(session->mysql) != 0)
        return session_fail(session, NULL, 0, error);
    cache_trim(&session->cache, 0);
    session->has_temporary = false;
    if (session->server.has_init_connect)
        return cannot_restore("what init_connect did", error);
    pool_status_t status = set_up(session, error);
    if (status == POOL_OK)
        status = restore_login(session, error);
    if (status == POOL_OK && session->exposed &&
        mysql_set_server_option(session->mysql, MYSQL_OPTION_MULTI_STATEMENTS_OFF) != 0)
        status = session_fail(session, NULL, 0, error);
    session_observe(session, 0);
    return status;
}

pool_status_t session_check_writable(pool_session_t *session, pool_error_t *error)
{
    rows_t rows = {0};
    pool_status_t status = session_run(session, "SELECT " WRITABLE_SQL FROM_ONE_ROW, &rows, error);
    if (status == POOL_OK && !rows_take(&rows)->as.integer) {
        if (session->target->wants_primary)
            session->state |= POOL_SESSION_DEMOTED;
        status = not_writable(session, error);
    }
    rows_free(&rows);
    return status;
}

pool_status_t session_ping(pool_session_t *session, pool_error_t *error)
{
    if (session->target->wants_primary)
        return session_check_writable(session, error);
    if (session->target->several_hosts)
        return session_run(session, "SELECT 1" FROM_ONE_ROW, NULL, error);
    return mysql_ping(session->mysql) == 0 ? POOL_OK : session_fail(session, NULL, 0, error);
}

void session_describe(pool_session_t *session, pool_description_t *description)
{
    description->host = session->server.address;
    description->server_id = session->server.id;
}

/* Statements are freed last, when they no longer have a server to tell one by one. */
void session_disconnect(pool_session_t *session)
{
    sigpipe_hold(&session->sigpipe);
    if (session->mysql && !client_idle(session->mysql))
        session_break(session);
    if (session->mysql)
        mysql_close(session->mysql);
    session->mysql = NULL;
    cache_trim(&session->cache, 0);
    session_break(session);
    sigpipe_release(&session->sigpipe, true);
}
