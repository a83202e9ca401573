/* Sends SQL as text, and runs the driver's own statements. */
#include "session.h"

pool_status_t session_send(pool_session_t *session, const char *sql, size_t size, unsigned traits, pool_error_t *error)
{
    pool_status_t status = session_check_size(session, TEXT_HEADER_SIZE + size, error);
    if (status != POOL_OK)
        return status;
    session->reply.prepared = NULL;
    return mysql_real_query(session->mysql, sql, size) == 0 ? POOL_OK : session_fail(session, NULL, traits, error);
}

pool_status_t session_run_as(pool_session_t *session, const char *sql, unsigned traits, rows_t *rows,
                             pool_error_t *error)
{
    pool_status_t status = session_send(session, sql, strlen(sql), traits, error);
    return status == POOL_OK ? result_read(session, traits, rows, NULL, error) : status;
}

pool_status_t session_run(pool_session_t *session, const char *sql, rows_t *rows, pool_error_t *error)
{
    pool_status_t status = session_run_as(session, sql, 0, rows, error);
    if (status == POOL_OK && rows && rows->incomplete)
        return out_of_memory(error);
    if (status == POOL_OK && rows && rows->values.size == 0)
        return core->fail(error, POOL_SQL, NULL, 0, "the server gave no row for %s", sql);
    return status;
}
