/* pool_release(): ends a loan, and cleans up after it. */
#include "pool/bag.h"
#include "pool/cursor.h"
#include "pool/driver_call.h"
#include "pool/events.h"
#include "pool/loan.h"
#include "pool/session.h"
#include "pool/stats.h"

#include <inttypes.h>

#define UNSETTLED (POOL_SESSION_IN_TRANSACTION | POOL_SESSION_UNFINISHED | POOL_SESSION_UNDONE)

static inline void stop_clock(entry_t *entry, int64_t now)
{
    POKE(entry->lent_at, NEVER);
    POKE(entry->rested_at, now);
}

/* Returns how long the loan was held; 0 if that is on record already. */
static int64_t record_hold(pool_t *pool, entry_t *entry)
{
    int64_t lent_at = PEEK(entry->lent_at);
    if (lent_at == NEVER)
        return 0;
    int64_t now = clock_coarse();
    if (now == lent_at)
        POKE(entry->instant_returns, PEEK(entry->instant_returns) + 1);
    else {
        stats_keep_time(pool, now);
        timing_record(&pool->timings[TIMING_HOLD], now - lent_at);
    }
    stop_clock(entry, now);
    return now - lent_at;
}

static bool needs_reset(const pool_t *pool, const entry_t *entry)
{
    int64_t policy = option_of(pool, OPTION_SESSION_RESET);
    bool changed = entry->loan.used_native || (PEEK(entry->session_state) & POOL_SESSION_DIRTY);
    return policy == RESET_ALWAYS || (policy == RESET_AUTO && changed);
}

static bool needs_cleaning(const pool_t *pool, const entry_t *entry)
{
    return entry->open_cursors || entry->loan.exposed || entry->loan.doom.status != POOL_OK ||
           (PEEK(entry->session_state) & (UNSETTLED | SESSION_UNUSABLE)) || needs_reset(pool, entry);
}

static void forget_loan(entry_t *entry)
{
    entry->loan = (loan_t){0};
    entry->touched = false;
}

static bool roll_back(entry_t *entry, int64_t deadline)
{
    if (!call_begin(entry, CALL_UPKEEP, deadline, NULL))
        return false;
    pool_error_t ignored;
    unsigned state = entry->driver->state(entry->session);
    bool settled = !(state & POOL_SESSION_BROKEN) &&
                   (!(state & UNSETTLED) || entry->driver->rollback(entry->session, &ignored) == POOL_OK);
    return call_end(entry) == POOL_OK && settled;
}

/* Returns whether the session can be lent again, and if not, why. */
static bool clean(pool_t *pool, entry_t *entry, bool keep, close_reason_t *reason)
{
    int64_t deadline = call_upkeep_deadline(pool);
    cursors_close_all(entry, deadline);
    bool usable =
        roll_back(entry, deadline) && !(PEEK(entry->session_state) & (SESSION_UNUSABLE | POOL_SESSION_IN_TRANSACTION));
    bool restored = usable && keep && (!needs_reset(pool, entry) || session_reset(entry, deadline));
    if (keep)
        *reason = PEEK(entry->session_state) & POOL_SESSION_BROKEN ? CLOSE_BROKEN : CLOSE_DIRTY;

    if (entry->loan.exposed && restored)
        call_expose(entry, false);
    error_forget(&entry->loan.doom);
    forget_loan(entry);
    return restored;
}

static void report_return(pool_t *pool, const entry_t *entry, int64_t held)
{
    const char *site = PEEK(entry->site);
    lock_pool(pool);
    event_add(pool, LOG_NOTICE, "leak_returned",
              "connection %" PRIu64 ", borrowed at %s and reported as a leak, came back after %" PRId64 " ms",
              entry->number, site ? site : "an unknown place", held / MILLISECOND);
    unlock_pool(pool);
}

/* Ends the loan before any cleaning, so that a second release, a cancel or an abort finds it over. */
static pool_status_t end_loan(pool_conn_t conn, bool keep)
{
    entry_t *entry = conn.entry;
    uint64_t word;
    do {
        if (!entry || serial_of(word = entry_word(entry)) != conn.serial || !is_on_loan(word))
            return loan_fail_ended();
    } while (!entry_mark(entry, word, MARK_ENDED));

    pool_t *pool = PEEK(entry->pool);
    int64_t held = record_hold(pool, entry);
    if (word & MARK_LEAKED)
        report_return(pool, entry, held);
    close_reason_t reason = CLOSE_DISCARDED;
    if (entry->touched ? clean(pool, entry, keep, &reason) : keep)
        bag_give_back(pool, entry);
    else
        bag_lock_and_retire(pool, entry, reason);
    return POOL_OK;
}

static inline pool_status_t put_back(pool_t *pool, pool_conn_t conn)
{
    if (!entry_return(conn.entry, conn.serial))
        return end_loan(conn, true);
    /* The borrower's half of the handshake in entry.h. */
    if (atomic_load(&pool->gate) & (GATE_WANTED | GATE_WATCHED))
        bag_returned(pool, conn.entry);
    return POOL_OK;
}

/* For a loan that ran statements, or outlasted a clock tick. */
__attribute__((noinline)) static pool_status_t release_used(pool_t *pool, pool_conn_t conn)
{
    if (conn.entry->touched) {
        if (needs_cleaning(pool, conn.entry))
            return end_loan(conn, true);
        forget_loan(conn.entry);
    }
    record_hold(pool, conn.entry);
    return put_back(pool, conn);
}

pool_status_t pool_release(pool_conn_t conn)
{
    entry_t *entry = conn.entry;
    /* Relaxed: it only keeps a stale handle from writing to the entry. The CAS decides. */
    if (!entry || PEEK(entry->word) != conn.serial)
        return end_loan(conn, true);
    pool_t *pool = PEEK(entry->pool);
    if (entry->touched)
        return release_used(pool, conn);
    int64_t now = clock_coarse();
    if (now != PEEK(entry->lent_at))
        return release_used(pool, conn);

    POKE(entry->instant_returns, PEEK(entry->instant_returns) + 1);
    stop_clock(entry, now);
    return put_back(pool, conn);
}

pool_status_t pool_discard(pool_conn_t conn)
{
    return end_loan(conn, false);
}

void pool_conn_cleanup(pool_conn_t *conn)
{
    if (!conn)
        return;
    if (loan_is_live(*conn))
        pool_release(*conn);
    *conn = (pool_conn_t)POOL_CONN_INIT;
}
