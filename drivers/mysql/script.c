/* Statements sent as text: scripts, transactions, and the driver's own. */
#include "session.h"

pool_status_t session_send(pool_session_t *session, const char *sql, size_t size, unsigned traits, pool_error_t *error)
{
    enum { HEADER_SIZE = 3 };
    pool_status_t status = session_check_size(session, HEADER_SIZE + size, error);
    if (status != POOL_OK)
        return status;
    session->reply.prepared = NULL;
    return mysql_real_query(session->mysql, sql, size) == 0 ? POOL_OK : session_fail(session, NULL, traits, error);
}

static pool_status_t run(pool_session_t *session, const char *sql, unsigned traits, rows_t *rows, pool_error_t *error)
{
    pool_status_t status = session_send(session, sql, strlen(sql), traits, error);
    return status == POOL_OK ? result_read(session, traits, rows, NULL, error) : status;
}

pool_status_t session_run(pool_session_t *session, const char *sql, rows_t *rows, pool_error_t *error)
{
    pool_status_t status = run(session, sql, 0, rows, error);
    if (status == POOL_OK && rows && rows->incomplete)
        return out_of_memory(error);
    if (status == POOL_OK && rows && rows->values.size == 0)
        return core->fail(error, POOL_SQL, NULL, 0, "the server gave no row for %s", sql);
    return status;
}

/* The results are matched with the statements only to know which of them count rows. */
static pool_status_t run_script(pool_session_t *session, scanner_t scanner, unsigned all_traits,
                                pool_outcome_t *outcome, pool_error_t *error)
{
    pool_status_t status = session_send(session, scanner.at, strlen(scanner.at), all_traits, error);
    unsigned traits = scan_statement(&scanner).traits;
    while (status == POOL_OK) {
        bool statement_ends = !(traits & SQL_CALLS) || mysql_field_count(session->mysql) == 0;
        unsigned for_failure = all_traits & (SQL_MAY_COMMIT | SQL_COMMITS | SQL_SOILS);
        status = result_read(session, traits | for_failure, NULL, outcome, error);
        reply_step_t step = status == POOL_OK ? reply_next_result(&session->reply) : REPLY_END;
        if (step == REPLY_END)
            break;
        if (step == REPLY_FAILED)
            return session_fail(session, NULL, all_traits, error);
        if (statement_ends)
            traits = scan_statement(&scanner).traits;
    }
    return status;
}

/* Several statements in one text are allowed only meanwhile, so that SQL which a program has
 * pasted together from its input cannot bring a second one. */
pool_status_t session_script(pool_session_t *session, const char *sql, pool_outcome_t *outcome, pool_error_t *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strncmp(sql, byte_order_mark, strlen(byte_order_mark)) == 0)
        sql += strlen(byte_order_mark);
    scanner_t scanner = session_scanner(session, sql);
    scan_t scan = scan_all(scanner);
    if (scan.statements == 0)
        return POOL_OK;
    bool several = scan.statements > 1;
    if (several && mysql_set_server_option(session->mysql, MYSQL_OPTION_MULTI_STATEMENTS_ON) != 0)
        return session_fail(session, NULL, 0, error);
    session_expect(session, scan.traits);
    pool_status_t status = run_script(session, scanner, scan.traits, outcome, error);
    if (several && !(session->state & POOL_SESSION_BROKEN) &&
        mysql_set_server_option(session->mysql, MYSQL_OPTION_MULTI_STATEMENTS_OFF) != 0)
        session_break(session);
    return status;
}

pool_status_t session_begin(pool_session_t *session, bool read_only, pool_error_t *error)
{
    const char *sql = read_only ? "START TRANSACTION READ ONLY" : "START TRANSACTION";
    session->state &= ~POOL_SESSION_COMMITTED;
    return run(session, sql, SQL_CONTROLS, NULL, error);
}

/* Spelt out, since completion_type can give a bare COMMIT or ROLLBACK another meaning. */
pool_status_t session_commit(pool_session_t *session, pool_error_t *error)
{
    return run(session, "COMMIT AND NO CHAIN NO RELEASE", SQL_CONTROLS | SQL_COMMITS, NULL, error);
}

/* Rows that the program has begun to read belong to an object of its own, and are out of reach. */
static bool drop_native_results(pool_session_t *session)
{
    MYSQL *mysql = session->mysql;
    for (;;) {
        if (mysql->status == MYSQL_STATUS_GET_RESULT)
            mysql_free_result(mysql_use_result(mysql));
        if (mysql->status != MYSQL_STATUS_READY || !client_connected(mysql))
            return false;
        if (!mysql_more_results(mysql) || mysql_next_result(mysql) != 0)
            return client_idle(mysql);
    }
}

pool_status_t session_rollback(pool_session_t *session, pool_error_t *error)
{
    if (!drop_native_results(session)) {
        session_break(session);
        return core->fail(error, POOL_DISCONNECTED, NULL, 0, "closed a connection whose native handle had unread rows");
    }
    session->state &= ~POOL_SESSION_UNDONE;
    return run(session, "ROLLBACK AND NO CHAIN NO RELEASE", SQL_CONTROLS, NULL, error);
}
