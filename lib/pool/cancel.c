/* Stops driver calls from another thread. All of it holds the pool's lock as well as the entry's, so
 * that a cancel is queued before the borrower can have the entry closed. */
#include "pool/cancel.h"

#include "pool/driver_call.h"
#include "pool/worker.h"

#define SHORTEST_GRACE (200 * MILLISECOND)

static bool runs_statement(const driver_call_t *call)
{
    return call->running && (call->kind == CALL_STATEMENT || call->kind == CALL_DRAIN);
}

static void count_stop(entry_t *entry)
{
    POKE(entry->stops, PEEK(entry->stops) + 1);
}

static void cut_session(pool_t *pool, entry_t *entry, pool_status_t why)
{
    driver_call_t *call = &entry->call;
    POKE(call->deadline, NEVER);
    if (!entry->session || call->cut)
        return;
    call->cut = true;
    count_stop(entry);
    if (call->running && call->stop == POOL_OK)
        call->stop = why;
    entry->driver->cut(entry->session);
    /* A server does not notice that its client has gone until the statement ends. */
    if (entry->driver->cancel && (runs_statement(call) || (call->exposed && why == POOL_DISCONNECTED)))
        worker_assign(pool, entry, ERRAND_CANCEL);
    call_announce_progress(entry);
}

static void extend_grace(entry_t *entry)
{
    /* A cancel takes a connect of its own. */
    int64_t deadline = clock_now() + SHORTEST_GRACE + 2 * entry->connect_time;
    watchdog_arm(entry, entry->call.kind == CALL_DRAIN ? entry->call.last_moment : deadline);
}

static void stop_gently(pool_t *pool, entry_t *entry, pool_status_t why)
{
    const pool_driver_t *driver = entry->driver;
    if (!driver->interrupt && !driver->cancel) {
        cut_session(pool, entry, why);
        return;
    }
    entry->call.stop = why;
    if (driver->interrupt)
        driver->interrupt(entry->session);
    if (driver->cancel) {
        entry->call.cancelling = true;
        worker_assign(pool, entry, ERRAND_CANCEL);
    }
    extend_grace(entry);
}

/* A statement that had no limit was not timed, so its time counts from now. */
void cancel_follow_timeout(pool_t *pool, entry_t *entry)
{
    driver_call_t *call = &entry->call;
    lock_entry(entry);
    if (call->running && call->kind == CALL_STATEMENT && call->stop == POOL_OK && call->pool_timeout_ms >= 0) {
        int64_t start =
            call->pool_timeout_ms > 0 ? PEEK(call->deadline) - call->pool_timeout_ms * MILLISECOND : clock_now();
        call->pool_timeout_ms = option_of(pool, OPTION_QUERY_TIMEOUT);
        watchdog_arm(entry, call->pool_timeout_ms > 0 ? clock_after(start, call->pool_timeout_ms) : NEVER);
    }
    unlock_entry(entry);
}

void cancel_by_cutting(pool_t *pool, entry_t *entry, pool_status_t why)
{
    lock_entry(entry);
    cut_session(pool, entry, why);
    unlock_entry(entry);
}

void cancel_done(pool_t *pool, entry_t *entry, bool delivered)
{
    lock_entry(entry);
    if (entry->call.cancelling && !entry->call.cut) {
        if (delivered)
            extend_grace(entry);
        else
            cut_session(pool, entry, entry->call.stop);
    }
    entry->call.cancelling = false;
    call_announce_progress(entry);
    unlock_entry(entry);
}

/* Locks the entry and its pool, unless it has none. Pools are never freed, so a stale one can be locked. */
static pool_t *lock_both(entry_t *entry)
{
    for (pool_t *pool; (pool = PEEK(entry->pool));) {
        lock_pool(pool);
        lock_entry(entry);
        if (PEEK(entry->pool) == pool)
            return pool;
        unlock_entry(entry);
        unlock_pool(pool);
    }
    return NULL;
}

static void unlock_both(pool_t *pool, entry_t *entry)
{
    unlock_entry(entry);
    worker_dispatch(pool);
    unlock_pool(pool);
}

void cancel_overdue(entry_t *entry)
{
    pool_t *pool = lock_both(entry);
    if (!pool)
        return;
    if (PEEK(entry->call.deadline) <= clock_now()) {
        if (runs_statement(&entry->call) && entry->call.stop == POOL_OK)
            stop_gently(pool, entry, POOL_TIMEOUT);
        else
            cut_session(pool, entry, POOL_TIMEOUT);
    }
    unlock_both(pool, entry);
}

pool_status_t pool_cancel(pool_conn_t conn)
{
    pool_t *pool = loan_is_live(conn) ? lock_both(conn.entry) : NULL;
    if (!pool)
        return loan_fail_ended();
    /* A later loan's call would have taken the entry's lock, and so shown its generation. */
    bool live = loan_is_live(conn);
    if (live) {
        count_stop(conn.entry);
        if (runs_statement(&conn.entry->call) && conn.entry->call.stop == POOL_OK)
            stop_gently(pool, conn.entry, POOL_CANCELLED);
    }
    unlock_both(pool, conn.entry);
    return live ? POOL_OK : loan_fail_ended();
}
