/* Transactions, and running one again when that is known to be safe. */
#include "base/thread.h"
#include "pool/cursor.h"
#include "pool/driver_call.h"
#include "pool/loan.h"
#include "sql/statement.h"

#undef pool_transact

#define FIRST_BACKOFF (4 * MILLISECOND)
#define LONGEST_BACKOFF SECOND

/* Ends a call that turned out to have nothing to send. */
static pool_status_t refuse(entry_t *entry, const char *why)
{
    call_end(entry);
    return fail(POOL_MISUSE, "%s", why);
}

static pool_status_t begin(pool_conn_t conn, bool read_only)
{
    entry_t *entry = loan_use(conn);
    statement_t statement;
    pool_status_t status = entry ? statement_start(&statement, entry, "BEGIN") : POOL_MISUSE;
    if (status != POOL_OK)
        return status;
    if (statement.was_in_transaction)
        return refuse(entry, "pool_begin: a transaction is open already; use a savepoint to nest");
    statement.took_effect = true;
    status = statement_end(&statement, entry->driver->begin(entry->session, read_only, &statement.error));
    entry->loan.begun = status == POOL_OK;
    return status;
}

pool_status_t pool_begin(pool_conn_t conn)
{
    return begin(conn, false);
}

pool_status_t pool_begin_read(pool_conn_t conn)
{
    return begin(conn, true);
}

static pool_status_t send_commit(statement_t *statement)
{
    const pool_driver_t *driver = statement->entry->driver;
    pool_session_t *session = statement->entry->session;
    pool_error_t *error = &statement->error;
    /* A hang-up that is seen before sending leaves no doubt, so the transaction can be run again. */
    if (driver->alive && !driver->alive(session)) {
        POKE(statement->entry->session_state, PEEK(statement->entry->session_state) | POOL_SESSION_BROKEN);
        return error_fill(error, POOL_DISCONNECTED, "08003", 0, "the connection was lost before the commit was sent");
    }
    pool_status_t status = driver->commit(session, error);
    if (status == POOL_OK || !(driver->state(session) & POOL_SESSION_BROKEN))
        return status;
    return error_fill(error, POOL_COMMIT_UNKNOWN, "08007", error->code,
                      "the commit got no answer, and may or may not have happened: %s", error->message);
}

pool_status_t pool_commit(pool_conn_t conn)
{
    entry_t *entry = loan_use(conn);
    statement_t statement;
    pool_status_t status = entry ? statement_start(&statement, entry, "COMMIT") : POOL_MISUSE;
    if (status != POOL_OK)
        return status;
    /* After pool_begin() there may be none open: some databases commit at a schema change. */
    if (!statement.was_in_transaction && !entry->loan.begun)
        return refuse(entry, "pool_commit: no transaction is open");

    statement.took_effect = true;
    status = statement_end(&statement, send_commit(&statement));
    entry->loan.committed |= status == POOL_OK || status == POOL_COMMIT_UNKNOWN;
    if (status == POOL_OK)
        entry->loan.begun = false;
    return status;
}

pool_status_t pool_rollback(pool_conn_t conn)
{
    entry_t *entry = loan_use(conn);
    if (!entry)
        return POOL_MISUSE;
    pool_status_t doom = entry->loan.doom.status;
    if (entry->loan.stream && doom == POOL_OK)
        return statement_check(entry);
    if (entry->loan.stream)
        cursor_close(entry->loan.stream, call_upkeep_deadline(PEEK(entry->pool)), NULL);
    error_forget(&entry->loan.doom);
    entry->loan.begun = false;
    /* A session that was cut to stop its statement has been rolled back, which is all that was asked. */
    if (PEEK(entry->session_state) & POOL_SESSION_BROKEN)
        return doom == POOL_TIMEOUT || doom == POOL_CANCELLED ? POOL_OK : statement_fail_lost(entry);

    statement_t statement;
    pool_status_t status = statement_begin(&statement, entry, "ROLLBACK");
    if (status != POOL_OK)
        return status;
    statement.took_effect = true;
    return statement_end(&statement, entry->driver->rollback(entry->session, &statement.error));
}

static bool can_run_again(pool_conn_t conn, pool_status_t status)
{
    if (!loan_is_live(conn) || conn.entry->loan.committed)
        return false;
    unsigned state = PEEK(conn.entry->session_state);
    /* What went through the native handle since the last call may have committed too. */
    if (conn.entry->loan.exposed && call_begin(conn.entry, CALL_UPKEEP, NEVER, NULL)) {
        call_end(conn.entry);
        state = PEEK(conn.entry->session_state);
        if (state & POOL_SESSION_COMMITTED)
            return false;
    }
    return status == POOL_BUSY || status == POOL_DISCONNECTED ||
           (status == POOL_READ_ONLY && (state & POOL_SESSION_DEMOTED));
}

static pool_status_t run_once(pool_conn_t conn, pool_transaction_fn *fn, void *arg)
{
    pool_status_t status = pool_begin(conn);
    if (status == POOL_OK)
        status = fn(conn, arg);
    return status == POOL_OK ? pool_commit(conn) : status;
}

pool_status_t pool_transact_at(pool_t *pool, int64_t timeout_ms, pool_transaction_fn *fn, void *arg, const char *site)
{
    if (!fn)
        return fail(POOL_MISUSE, "pool_transact: fn is NULL");
    int64_t backoff = FIRST_BACKOFF;
    for (int64_t attempt = 1;; attempt++) {
        pool_conn_t conn;
        pool_status_t status = pool_acquire_at(pool, timeout_ms, &conn, site);
        if (status != POOL_OK)
            return status;
        status = run_once(conn, fn, arg);
        bool again =
            status != POOL_OK && can_run_again(conn, status) && attempt < option_of(pool, OPTION_TRANSACTION_ATTEMPTS);
        pool_conn_cleanup(&conn);
        if (!again)
            return status;
        sleep_until(clock_now() + backoff / 2 + random_below((uint32_t)backoff));
        backoff = earlier(3 * backoff, LONGEST_BACKOFF);
    }
}

pool_status_t pool_transact(pool_t *pool, pool_transaction_fn *fn, void *arg)
{
    return pool_transact_at(pool, POOL_DEFAULT_TIMEOUT, fn, arg, NULL);
}
