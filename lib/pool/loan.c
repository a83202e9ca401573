/* What a borrower is told when the loan cannot go on. */
#include "pool/loan.h"

pool_status_t loan_fail_ended(void)
{
    return fail(POOL_MISUSE, "this connection is not on loan: it was released, never acquired, or lent before a fork");
}

pool_status_t loan_doom_undone(entry_t *entry, const char *when)
{
    pool_error_t error;
    error_fill(&error, POOL_BUSY, "40001", 0, "the database rolled the transaction back %s; call pool_rollback", when);
    error_keep(&entry->loan.doom, &error);
    return error_raise(&error);
}
