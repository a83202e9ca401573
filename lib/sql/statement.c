/* What a borrower is told when a driver call cannot be made, fails, or is stopped. */
#include "sql/statement.h"

#include <inttypes.h>

pool_status_t statement_fail_lost(const entry_t *entry)
{
    pool_error_t error;
    error_fill(&error, POOL_DISCONNECTED, "08003", 0,
               "connection %" PRIu64 " was lost or aborted during this loan; release it and borrow another",
               entry->number);
    return error_raise(&error);
}

static pool_status_t explain_stop(statement_t *statement, pool_status_t stop)
{
    pool_error_t *error = &statement->error;
    int code = error->status != POOL_OK ? error->code : 0;
    if (stop == POOL_TIMEOUT)
        return error_fill(error, stop, "HYT00", code,
                          "the statement was stopped after its query_timeout of %" PRId64 " ms",
                          loan_timeout_ms(statement->entry));
    if (stop == POOL_CANCELLED)
        return error_fill(error, stop, "HY008", code, "the statement was cancelled by pool_cancel");
    return error_fill(error, stop, "08003", code, "connection %" PRIu64 " was aborted by an operator",
                      statement->entry->number);
}

static pool_status_t handle_failure(statement_t *statement, pool_status_t status, unsigned state)
{
    if (statement->error.status == POOL_OK)
        error_fill(&statement->error, status, NULL, 0, "the %s driver failed without saying why",
                   statement->entry->driver->name);
    statement->error.status = status;

    /* Databases differ in whether these undo the statement or the transaction. Treating them alike
     * means that no caller can commit the half that is left. */
    bool fatal = status == POOL_BUSY || status == POOL_TIMEOUT || status == POOL_CANCELLED ||
                 (state & (POOL_SESSION_IN_TRANSACTION | POOL_SESSION_BROKEN)) != POOL_SESSION_IN_TRANSACTION;
    /* The call may itself have begun the transaction. */
    bool involved = statement->was_in_transaction || (state & (POOL_SESSION_IN_TRANSACTION | POOL_SESSION_UNDONE));
    if (involved && fatal)
        error_keep(&statement->entry->loan.doom, &statement->error);
    return error_raise(&statement->error);
}

pool_status_t statement_end_in_trouble(statement_t *statement, pool_status_t status, pool_status_t stop)
{
    /* Even a statement that succeeded may have been cut short: SLEEP() just returns early. */
    if (stop != POOL_OK && !(status == POOL_OK && statement->took_effect) && status != POOL_COMMIT_UNKNOWN)
        status = explain_stop(statement, stop);
    statement_note_commit(statement, status);
    return status == POOL_OK ? POOL_OK : handle_failure(statement, status, PEEK(statement->entry->session_state));
}
