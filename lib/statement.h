/* The frame around each driver call that a borrower makes: its deadline, and what its end means
 * for the transaction. Failures are left as the thread's last error. */
#ifndef LIBPOOL_STATEMENT_H
#define LIBPOOL_STATEMENT_H

#include "core.h"

typedef struct {
    entry_t *entry;
    bool was_in_transaction, was_undone;
    bool took_effect; /* for the caller to set: if the driver succeeded, a stop came too late to matter */
    pool_error_t error;
} statement_t;

/* Whether the loan can start another statement: it is not doomed, streaming or broken. */
pool_status_t statement_check(const entry_t *entry);
pool_status_t statement_begin(statement_t *statement, entry_t *entry, const char *sql);
/* Both of the above, for new work. It also fails if native calls have had their transaction undone. */
pool_status_t statement_start(statement_t *statement, entry_t *entry, const char *sql);
/* Takes the driver's status, and gives the program's. */
pool_status_t statement_end(statement_t *statement, pool_status_t status);
pool_status_t statement_fail_lost(const entry_t *entry);
/* Dooms the loan for a rollback that no statement of its own reported. */
pool_status_t statement_doom(entry_t *entry, const char *when);

#endif
