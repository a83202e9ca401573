/* Loans: checking a handle, and what a forked child must forget. */
#ifndef LIBPOOL_LOAN_H
#define LIBPOOL_LOAN_H

#include "pool/pool_state.h"

pool_status_t loan_fail_ended(void);

static inline bool loan_is_live(pool_conn_t conn)
{
    /* Relaxed: a live loan's owner needs no ordering, and anyone else only learns that it has ended. */
    return conn.entry && serial_of(PEEK(conn.entry->word)) == conn.serial;
}

/* The entry of a live loan, noted as used. Otherwise NULL, with POOL_MISUSE as the last error. */
static inline entry_t *loan_use(pool_conn_t conn)
{
    if (!loan_is_live(conn)) {
        loan_fail_ended();
        return NULL;
    }
    conn.entry->touched = true;
    return conn.entry;
}

/* How long the loan's statements may run; 0 is no limit. */
static inline int64_t loan_timeout_ms(const entry_t *entry)
{
    return entry->loan.own_timeout ? entry->loan.query_timeout_ms : option_of(PEEK(entry->pool), OPTION_QUERY_TIMEOUT);
}

/* Dooms the transaction for a rollback that no statement of the loan reported. */
__attribute__((cold)) pool_status_t loan_doom_undone(entry_t *entry, const char *when);

#endif
