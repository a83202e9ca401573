/* One connection, and what the driver's files do with it. */
#ifndef LIBPOOL_MYSQL_SESSION_H
#define LIBPOOL_MYSQL_SESSION_H

#include "cache.h"
#include "reply.h"
#include "scan.h"
#include "server.h"

/* SQL text with what is known of it, and its prepared form if it has one. */
typedef struct {
    cache_item_t item;
    MYSQL_STMT *prepared;
    scan_t scan;
    bool unpreparable;
    unsigned char *types; /* of each argument when it last was not NULL */
    char sql[];
} cached_statement_t;

struct libpool_result {
    pool_session_t *session;
    rows_t rows;
};

struct libpool_session {
    MYSQL *mysql;
    const pool_target_t *target;
    wire_t wire;
    sigpipe_t sigpipe;
    unsigned server_status; /* as of the last complete reply */
    unsigned state;         /* the POOL_SESSION_ bits that stay until something clears them */
    bool exposed;           /* the program has had the handle, and may use it between any two calls */
    bool has_temporary;     /* a table, perhaps from the initial SQL, that any write may change */
    bool unsettled;         /* a cancel came while a stream was open */

    reply_t reply;
    cached_statement_t *running; /* whose reply is being read */
    pool_result_t *stream;       /* that reads it, between calls */
    pool_result_t *spare;        /* saves a result's allocations */
    buffer_t arguments;          /* of MYSQL_BIND */
    char *cached_database;       /* current when an exposed session's cache was last used */
    size_t cache_size;
    cache_t cache;

    server_t server;
    pool_session_t *next_abandoned;
};

/* session.c: state, and the frame around every call that talks to the server. */
pool_session_t *session_new(pool_target_t *target);
void session_free(pool_session_t *session);
void session_abandon(pool_session_t *session, pool_forked_t where);
void *session_native(pool_session_t *session);
unsigned session_state(pool_session_t *session);
bool session_alive(pool_session_t *session);
void session_cut(pool_session_t *session);
void session_break(pool_session_t *session);
/* False if the session is broken. session_leave() follows either way, and returns `status`. */
bool session_enter(pool_session_t *session, bool writes);
pool_status_t session_leave(pool_session_t *session, pool_status_t status);
/* Before a statement with these traits is sent, and after each of its results. */
void session_expect(pool_session_t *session, unsigned traits);
void session_observe(pool_session_t *session, unsigned traits);
scanner_t session_scanner(const pool_session_t *session, const char *sql);

/* Without autocommit, a statement that fails may have begun one. */
static inline bool session_may_be_in_transaction(const pool_session_t *session)
{
    return (session->server_status & (SERVER_STATUS_IN_TRANS | SERVER_STATUS_AUTOCOMMIT)) != SERVER_STATUS_AUTOCOMMIT;
}

/* failure.c */
/* Reports the library's last error, and brings the state up to date. `prepared` may be NULL. */
pool_status_t session_fail(pool_session_t *session, MYSQL_STMT *prepared, unsigned traits, pool_error_t *error);
/* Whether the handle's last call failed on a deadlock or a lock timeout. */
bool session_met_conflict(pool_session_t *session);
pool_status_t session_lost(pool_error_t *error);
/* Asks the server for the status that its errors leave out, or breaks the session. */
void session_refresh(pool_session_t *session);
pool_status_t session_check_idle(const pool_session_t *session, pool_error_t *error);
pool_status_t session_check_size(const pool_session_t *session, size_t size, pool_error_t *error);

/* script.c: the text protocol. */
pool_status_t session_send(pool_session_t *session, const char *sql, size_t size, unsigned traits, pool_error_t *error);
/* Runs one of the driver's own statements. `rows` may be NULL; otherwise there is at least one. */
pool_status_t session_run(pool_session_t *session, const char *sql, rows_t *rows, pool_error_t *error);
pool_status_t session_script(pool_session_t *session, const char *sql, pool_outcome_t *outcome, pool_error_t *error);
pool_status_t session_begin(pool_session_t *session, bool read_only, pool_error_t *error);
pool_status_t session_commit(pool_session_t *session, pool_error_t *error);
pool_status_t session_rollback(pool_session_t *session, pool_error_t *error);

/* execute.c */
pool_status_t session_execute(pool_session_t *session, const pool_statement_t *request, pool_outcome_t *outcome,
                              pool_error_t *error);
void statement_drop(cache_item_t *item);
/* Ends the running statement: back into the cache, or away if its reply broke off. */
void statement_retire(pool_session_t *session, bool keep);

/* result.c */
/* Reads the result at hand to its end. `rows` and `outcome` may be NULL. */
pool_status_t result_read(pool_session_t *session, unsigned traits, rows_t *rows, pool_outcome_t *outcome,
                          pool_error_t *error);
/* Reads the running statement's reply, or as much as a stream needs, and retires the statement. */
pool_status_t result_collect(pool_session_t *session, pool_fetch_t fetch, pool_outcome_t *outcome, pool_error_t *error);
pool_status_t result_next(pool_result_t *result, const pool_value_t **row, pool_error_t *error);
const char *result_column_name(pool_result_t *result, int column);
pool_status_t result_finish(pool_result_t *result, pool_error_t *error);
void result_free(pool_result_t *result);

#define SQL_SLOTS

#endif
