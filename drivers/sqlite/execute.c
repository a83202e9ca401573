/* Running statements and scripts. */
#include "execute.h"

#include "call.h"
#include "effects.h"
#include "errors.h"
#include "rebuild.h"
#include "rows.h"
#include "savepoints.h"

enum { MANY_OPEN_RESULTS = 256, ROWS_READ_AHEAD = 32 };

/* Why the session may not write now, or NULL. */
static const char *write_ban(const pool_session_t *session)
{
    if (session->refuses_writes)
        return "through a read_only pool";
    if (session->mode & POOL_MODE_READS)
        return "on a loan that was asked for with POOL_READS or POOL_REPLICA";
    return session->read_transaction ? "in a read-only transaction" : NULL;
}

/* Refuses what the session may not run, and takes the write turn for a write. A deferred BEGIN takes
 * it too, because its first write would fail if another writer had committed since its first read. */
static pool_status_t admit(pool_session_t *session, sqlite3_stmt *handle, unsigned effects, pool_error_t *error)
{
    const char *ban = write_ban(session);
    if ((effects & EFFECT_WRITES) && ban)
        return FAIL_STATEMENT(session, error, POOL_READ_ONLY, "25006", SQLITE_READONLY, "cannot write %s", ban);
    if ((session->mode & POOL_MODE_NESTED) &&
        ((effects & EFFECT_ENDS) || savepoints_would_commit(&session->savepoints, handle, effects)))
        return FAIL_STATEMENT(session, error, POOL_MISUSE, "2D000", 0, "%s",
                              "a function run by pool_transact_on() or in a group may not commit or roll back; "
                              "return a status instead");
    if ((effects & EFFECT_NAMES_SAVEPOINT) && !savepoints_reserve(&session->savepoints))
        return error_no_memory(error);
    if ((effects & EFFECT_BEGINS) && ban && sqlite3_get_autocommit(session->db))
        session->read_transaction = true;
    if (effects & EFFECT_DIRTIES)
        session->state |= POOL_SESSION_DIRTY;
    session->must_finish = effects & EFFECT_CONTROLS;
    int code = !ban && (effects & (EFFECT_WRITES | EFFECT_BEGINS)) ? turn_take(session) : SQLITE_OK;
    return code == SQLITE_OK ? POOL_OK : error_from_code(session, code, error);
}

static void report_write(pool_session_t *session, unsigned effects, pool_outcome_t *outcome)
{
    outcome->changes = sqlite3_changes64(session->db);
    if (!(effects & EFFECT_INSERTS))
        return;
    int64_t rowid = sqlite3_last_insert_rowid(session->db);
    if (rowid != session->rowid_before || session->rowid_reused)
        outcome->last_insert_id = rowid;
}

/* Undoes a write whose RETURNING rows could not all be kept. sqlite3_reset() alone would commit it. */
static void abandon_write(pool_session_t *session, sqlite3_stmt *handle)
{
    if (sqlite3_stmt_busy(handle)) {
        sqlite3_interrupt(session->db);
        sqlite3_step(handle);
    }
}

/* Returns SQLITE_DONE or an error. The rows go to `keeper`, if there is one. */
static int step_to_end(pool_session_t *session, sqlite3_stmt *handle, unsigned effects, prepared_t *keeper)
{
    if (effects & EFFECT_INSERTS) {
        session->insert = handle;
        session->rowid_before = sqlite3_last_insert_rowid(session->db);
        session->rowid_reused = false;
    }
    int code = sqlite3_step(handle);
    if (keeper) {
        keeper->columns = sqlite3_column_count(handle);
        code = code == SQLITE_ROW ? rows_store(keeper, SIZE_MAX) : code;
        keeper->step = code;
        if (code == SQLITE_NOMEM)
            abandon_write(session, handle);
    }
    while (code == SQLITE_ROW)
        code = sqlite3_step(handle);
    session->insert = NULL;
    return code;
}

static pool_status_t run_to_end(pool_session_t *session, sqlite3_stmt *handle, unsigned effects, prepared_t *keeper,
                                pool_outcome_t *outcome, pool_error_t *error)
{
    session->effects = effects; /* the authorizer adds to them if SQLite prepares the statement again */
    pool_status_t status = admit(session, handle, effects, error);
    if (status == POOL_OK && (effects & EFFECT_DROPS_TABLE))
        status = rebuild_check_drop(session, handle, error);
    if (status != POOL_OK)
        return status;
    /* A read_only pool sets query_only, which would also forbid writing the backup. */
    bool lifts_query_only = (effects & EFFECT_BACKS_UP) && session->refuses_writes;
    if (lifts_query_only)
        sqlite3_exec(session->db, "PRAGMA query_only=off", NULL, NULL, NULL);
    bool was_in_transaction = !sqlite3_get_autocommit(session->db);
    int code = step_to_end(session, handle, effects, keeper);
    status = code == SQLITE_DONE ? POOL_OK : error_from_code(session, code, error);
    if (lifts_query_only)
        sqlite3_exec(session->db, "PRAGMA query_only=on", NULL, NULL, NULL);

    if (status == POOL_OK && (effects & EFFECT_NAMES_SAVEPOINT))
        savepoints_note(&session->savepoints, handle, effects, was_in_transaction);
    if (status == POOL_OK && (effects & EFFECT_COMMITS))
        session->state |= POOL_SESSION_COMMITTED;
    if (status == POOL_OK && (effects & EFFECT_CHANGES_ROWS))
        report_write(session, effects, outcome);
    return status;
}

/* Takes the first step now: most errors show then, and a changed schema may change the columns. */
static pool_status_t start_reading(prepared_t *statement, pool_error_t *error)
{
    if (statement->effects & EFFECT_DIRTIES)
        statement->session->state |= POOL_SESSION_DIRTY;
    statement->step = sqlite3_step(statement->handle);
    statement->columns = sqlite3_column_count(statement->handle);
    /* SQLite walks through all open cursors to open or close one. A short result that is read to its end has none. */
    if (statement->session->open_results >= MANY_OPEN_RESULTS && statement->step == SQLITE_ROW)
        statement->step = rows_store(statement, ROWS_READ_AHEAD);
    if (statement->step != SQLITE_ROW && statement->step != SQLITE_DONE)
        return error_from_code(statement->session, statement->step, error);
    return POOL_OK;
}

static pool_status_t run(prepared_t *statement, const pool_statement_t *request, pool_outcome_t *outcome,
                         pool_error_t *error)
{
    pool_session_t *session = statement->session;
    bool wants_rows = request->fetch != POOL_FETCH_NONE;
    bool lazy = wants_rows && !(statement->effects & (EFFECT_WRITES | EFFECT_CONTROLS | EFFECT_BACKS_UP));
    pool_status_t status = statement_bind(statement, request->args, lazy, error);
    if (status == POOL_OK && lazy)
        status = start_reading(statement, error);
    else if (status == POOL_OK) {
        status =
            run_to_end(session, statement->handle, statement->effects, wants_rows ? statement : NULL, outcome, error);
        statement->effects |= session->effects & EFFECT_TRIGGER_INSERTS;
    }

    if (status == POOL_OK && wants_rows && statement->columns > 0) {
        if (!lazy)
            statement_unbind(statement); /* it has finished, and its arguments were not copied */
        session->open_results++;
        outcome->result = statement;
        outcome->columns = statement->columns;
    } else
        statement_retire(statement);
    return status;
}

pool_status_t execute_statement(pool_session_t *session, const pool_statement_t *request, pool_outcome_t *outcome,
                                pool_error_t *error)
{
    pool_status_t status = POOL_OK;
    prepared_t *statement = NULL;
    session->cache_size = request->cache_size;
    if (call_start(session) != SQLITE_OK)
        status = error_from_code(session, SQLITE_INTERRUPT, error);
    else {
        statement = (prepared_t *)cache_take(&session->cache, request->sql);
        if (!statement) {
            if (POOL_HAS_MEMBER(outcome, pool_outcome_t, cache_misses))
                outcome->cache_misses++;
            status = statement_new(session, request->sql, &statement, error);
        }
    }
    if (statement)
        status = run(statement, request, outcome, error);
    call_end(session);
    return status;
}

static pool_status_t run_next_in_script(pool_session_t *session, const char **sql, pool_outcome_t *outcome,
                                        pool_error_t *error)
{
    sqlite3_stmt *handle = NULL;
    unsigned effects = 0;
    int code = call_start(session);
    if (code == SQLITE_OK)
        code = statement_compile(session, sql, 0, &handle, &effects);

    pool_status_t status = POOL_OK;
    bool was_in_transaction = !sqlite3_get_autocommit(session->db);
    if (code != SQLITE_OK)
        status = error_from_code(session, code, error);
    else if (handle && sqlite3_bind_parameter_count(handle) > 0)
        status = FAIL_STATEMENT(session, error, POOL_MISUSE, NULL, 0, "%s",
                                "a script takes no arguments, but this one has a placeholder");
    else if (handle)
        status = run_to_end(session, handle, effects, NULL, outcome, error);
    sqlite3_finalize(handle);
    if (status != POOL_OK && was_in_transaction && sqlite3_get_autocommit(session->db))
        session->state |= POOL_SESSION_UNDONE;
    call_end(session);
    return status;
}

pool_status_t execute_script(pool_session_t *session, const char *sql, pool_outcome_t *outcome, pool_error_t *error)
{
    pool_status_t status = POOL_OK;
    session->script.text = sql;
    while (status == POOL_OK && *sql) {
        session->script.statement = sql;
        status = run_next_in_script(session, &sql, outcome, error);
    }
    session->script.text = NULL;
    return status;
}
