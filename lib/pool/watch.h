/* Watching loans: what each call site costs, and the traces of borrows and releases. */
#ifndef LIBPOOL_WATCH_H
#define LIBPOOL_WATCH_H

#include "pool/pool_state.h"
#include "usage/ledger.h"
#include "usage/trace.h"

/* The name in the table of sites for a borrower that gave none. */
#define UNKNOWN_SITE "(unknown)"

/* These take an entry whose loan has just begun, or is about to end. */
/* Gives the entry its ledger and the site its slot there, so that releases take no lock that others share. */
void watch_first_loan(pool_t *pool, entry_t *entry);
void watch_wait(pool_t *pool, entry_t *entry, int64_t waited);
void watch_hold(pool_t *pool, entry_t *entry, int64_t held);

/* A trace with copies of its texts, since the entry may be someone else's by the time that it is given. */
typedef struct {
    pool_trace_t trace;
    char pool_name[LONGEST_POOL_NAME + 1], host[512], tag[TAG_SIZE];
} loan_trace_t;

/* Fills in all but the duration, and what only a statement has. */
void watch_describe(entry_t *entry, pool_trace_kind_t kind, loan_trace_t *out);

/* Traces a borrow that succeeded. Whoever asked for the loan calls it, once the loan has its tag. */
void watch_borrow(entry_t *entry);
/* Traces one that failed. `tag` may be NULL or empty. `cause` is NULL if it is the thread's last failure. */
void watch_refusal(pool_t *pool, const waiter_t *waiter, const char *tag, const kept_error_t *cause);

#endif
