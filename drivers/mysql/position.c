/* How far a server has got, asked in ways that need no privilege. */
#include "gtid.h"
#include "session.h"

#include <stdio.h>

enum { MALFORMED_GTID_SET = 1772, MALFORMED_GTID = 1774 };
/* Longer than any position that the core asks for. */
enum { LONGEST_POSITION = 1 << 17 };

pool_status_t session_position(pool_session_t *session, char *position, size_t size, pool_error_t *error)
{
    enum { ENABLED, GTIDS };
    const server_t *server = &session->server;
    rows_t rows = {0};
    pool_status_t status = session_run(
        session,
        server->mariadb ? "SELECT @@global.log_bin + 0 > 0, @@global.gtid_binlog_pos LIMIT 1"
                        : "SELECT @@global.log_bin AND @@global.gtid_mode = 'ON', @@global.gtid_executed LIMIT 1",
        &rows, error);
    const pool_value_t *row = status == POOL_OK ? rows_take(&rows) : NULL;
    if (row && !row[ENABLED].as.integer)
        status = core->fail(error, POOL_DRIVER, NULL, 0, "%s keeps no GTIDs: it needs %s", server->address,
                            server->mariadb ? "log_bin" : "log_bin and gtid_mode=ON");
    else if (row && !(server->mariadb ? gtid_list_encode : gtid_set_encode)(text_of(&row[GTIDS]), position, size))
        status = core->fail(error, POOL_DRIVER, NULL, 0, "the GTIDs of %s do not fit in a position of %zu bytes",
                            server->address, size - 1);
    rows_free(&rows);
    return status;
}

/* MASTER_GTID_WAIT() would leave out the server's own commits. */
static pool_status_t reached_on_mariadb(pool_session_t *session, const char *position, bool *reached,
                                        pool_error_t *error)
{
    enum { REPLICATED, LOGGED, SERVER_ID };
    rows_t rows = {0};
    pool_status_t status =
        session_run(session, "SELECT @@global.gtid_slave_pos, @@global.gtid_binlog_state, @@global.server_id LIMIT 1",
                    &rows, error);
    const pool_value_t *row = status == POOL_OK ? rows_take(&rows) : NULL;
    *reached = row && gtid_list_reached(position, text_of(&row[REPLICATED]), text_of(&row[LOGGED]),
                                        (uint64_t)row[SERVER_ID].as.integer);
    rows_free(&rows);
    return status;
}

static pool_status_t ask_if_subset(pool_session_t *session, const char *set, bool *reached, pool_error_t *error)
{
    char *sql;
    if (asprintf(&sql, "SELECT GTID_SUBSET('%s', @@global.gtid_executed) LIMIT 1", set) < 0)
        return out_of_memory(error);
    rows_t rows = {0};
    pool_status_t status = session_run(session, sql, &rows, error);
    *reached = status == POOL_OK && rows_take(&rows)->as.integer == 1;
    rows_free(&rows);
    free(sql);
    unsigned code = status == POOL_SQL ? mysql_errno(session->mysql) : 0;
    return code == MALFORMED_GTID_SET || code == MALFORMED_GTID ? POOL_OK : status;
}

static pool_status_t reached_on_mysql(pool_session_t *session, const char *position, bool *reached, pool_error_t *error)
{
    size_t size = 2 * strlen(position) + 1;
    char *set = malloc(size);
    if (!set)
        return out_of_memory(error);
    pool_status_t status = gtid_set_decode(position, set, size) ? ask_if_subset(session, set, reached, error) : POOL_OK;
    free(set);
    return status;
}

pool_status_t session_has_reached(pool_session_t *session, const char *position, bool *reached, pool_error_t *error)
{
    *reached = false;
    if (strnlen(position, LONGEST_POSITION) == LONGEST_POSITION)
        return POOL_OK;
    return (session->server.mariadb ? reached_on_mariadb : reached_on_mysql)(session, position, reached, error);
}
