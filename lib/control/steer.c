/* Suspend, drain, evict and resume. */
#include "control/steer.h"

#include "control/control.h"
#include "pool/bag.h"
#include "pool/events.h"
#include "pool/housekeeper.h"
#include "pool/queue.h"
#include "pool/registry.h"
#include "pool/suspension.h"

#include <inttypes.h>

/* What a waiter is left, of its time, to get a connection from the old target after all. */
#define WAITERS_MARGIN (50 * MILLISECOND)

pool_status_t steer_lock(pool_t *pool, const char *function)
{
    if (!pool)
        return fail(POOL_MISUSE, "%s: pool is NULL", function);
    pool_status_t status = housekeeper_start(pool);
    if (status != POOL_OK)
        return status;
    lock_pool(pool);
    if (pool->closed)
        status = fail_pool_closed(pool);
    else if (pool->run.switching)
        status = fail(POOL_BUSY, "pool \"%s\" is in the middle of a switchover", pool->name);
    if (status != POOL_OK)
        unlock_pool(pool);
    return status;
}

pool_status_t steer_check_suspension_allowed(const pool_t *pool)
{
    if (option_of(pool, OPTION_ALLOW_POOL_SUSPENSION))
        return POOL_OK;
    return fail(POOL_CONFIG, "pool \"%s\" cannot be suspended: allow_pool_suspension is false", pool->name);
}

pool_status_t steer_check_wanted(const pool_t *pool)
{
    if (pool->closed)
        return fail_pool_closed(pool);
    return actor_dismissed() ? fail(POOL_CANCELLED, "the admin socket is being stopped") : POOL_OK;
}

static pool_status_t explain_loans(const pool_t *pool, const char *why)
{
    const entry_t *oldest = NULL;
    int64_t now = clock_coarse(), lent_at = now;
    FOR_EACH_ENTRY (entry, pool) {
        /* Acquired, for the site. */
        int64_t since = atomic_load_explicit(&entry->lent_at, memory_order_acquire);
        if (entry->phase == PHASE_OPEN && since <= lent_at) {
            oldest = entry;
            lent_at = since;
        }
    }
    fail(POOL_TIMEOUT, "pool \"%s\": %s with %zu still on loan", pool->name, why, bag_on_loan(pool));
    if (!oldest)
        return POOL_TIMEOUT;
    const char *site = PEEK(oldest->site);
    return fail(POOL_TIMEOUT, "%s; the oldest is connection %" PRIu64 ", borrowed %" PRId64 " ms ago at %s",
                pool_errmsg(), oldest->number, (now - lent_at) / MILLISECOND, site ? site : "an unknown place");
}

static pool_status_t await_returns(pool_t *pool, int64_t deadline, bool spare_waiters)
{
    uint64_t resumptions = pool->run.resumptions;
    for (;;) {
        /* A closed pool can be drained, as the last step before its threads are joined. */
        pool_status_t status =
            pool->closed && !pool->given_up && !pool->run.switching ? POOL_OK : steer_check_wanted(pool);
        if (status != POOL_OK)
            return status;
        if (pool->run.resumptions != resumptions)
            return fail(POOL_CANCELLED, "pool \"%s\" was resumed before it had drained", pool->name);
        if (bag_on_loan(pool) == 0)
            return POOL_OK;

        int64_t waiters_limit = spare_waiters ? queue_first_deadline(pool) : NEVER;
        if (waiters_limit != NEVER)
            waiters_limit -= WAITERS_MARGIN;
        int64_t now = clock_now();
        if (now >= deadline)
            return explain_loans(pool, "the drain timed out");
        if (now >= waiters_limit)
            return explain_loans(pool, "the drain gave way to a borrower about to time out,");
        await_change(pool, earlier(deadline, waiters_limit));
    }
}

pool_status_t steer_drain(pool_t *pool, int64_t timeout_ms, bool spare_waiters)
{
    pool->run.drains++;
    update_gate(pool);
    pool_status_t status = await_returns(pool, clock_after(clock_now(), timeout_ms), spare_waiters);
    pool->run.drains--;
    update_gate(pool);
    return status;
}

pool_status_t pool_drain(pool_t *pool, int64_t timeout_ms)
{
    if (!pool || timeout_ms < POOL_DEFAULT_TIMEOUT)
        return fail(POOL_MISUSE, "pool_drain: pool is NULL, or the timeout is negative");
    lock_pool(pool);
    if (pool->given_up) {
        pool_status_t status = fail_pool_closed(pool);
        unlock_pool(pool);
        return status;
    }
    hold_pool(pool);
    if (timeout_ms == POOL_DEFAULT_TIMEOUT && (timeout_ms = option_of(pool, OPTION_CONNECTION_TIMEOUT)) == 0)
        timeout_ms = POOL_FOREVER;
    pool_status_t status = steer_drain(pool, timeout_ms, false);
    unlock_pool(pool);
    drop_pool(pool);
    return status;
}

static pool_status_t suspend(pool_t *pool, int64_t for_ms, int64_t drain_ms)
{
    if (for_ms == CONTROL_UNSET)
        event_add(pool, LOG_NOTICE, "suspend", "suspended");
    else
        event_add(pool, LOG_NOTICE, "suspend", "suspended for %" PRId64 " ms", for_ms);
    suspension_set(pool, true, for_ms == CONTROL_UNSET ? NEVER : clock_after(clock_now(), for_ms));

    pool->run.unconfirmed++;
    pool_status_t status = drain_ms == CONTROL_UNSET ? POOL_OK : steer_drain(pool, drain_ms, false);
    pool->run.unconfirmed--;
    if (status == POOL_OK)
        suspension_confirm(pool);
    else if (pool->run.unconfirmed == 0 && pool->run.confirmed.suspended)
        suspension_set(pool, true, pool->run.confirmed.resume_at);
    else if (pool->run.unconfirmed == 0 && pool->run.suspended)
        suspension_end(pool, "resumed, because the drain failed");
    return status;
}

pool_status_t control_suspend(pool_t *pool, int64_t for_ms, int64_t drain_ms)
{
    pool_status_t status = steer_lock(pool, "pool_suspend");
    if (status != POOL_OK)
        return status;
    status = steer_check_suspension_allowed(pool);
    if (status == POOL_OK)
        status = suspend(pool, for_ms, drain_ms);
    unlock_pool(pool);
    return status;
}

pool_status_t pool_suspend(pool_t *pool)
{
    return control_suspend(pool, CONTROL_UNSET, CONTROL_UNSET);
}

pool_status_t pool_resume(pool_t *pool)
{
    pool_status_t status = steer_lock(pool, "pool_resume");
    if (status != POOL_OK)
        return status;
    suspension_end(pool, "resumed");
    unlock_pool(pool);
    return POOL_OK;
}

pool_status_t control_soft_evict(pool_t *pool, uint64_t *closed, uint64_t *marked)
{
    pool_status_t status = steer_lock(pool, "pool_soft_evict");
    if (status != POOL_OK)
        return status;
    bag_evict_all(pool, CLOSE_EVICTED, closed, marked);
    event_add(pool, LOG_NOTICE, "soft_evict", "soft eviction: %" PRIu64 " closed, %" PRIu64 " marked", *closed,
              *marked);
    bag_settle(pool);
    unlock_pool(pool);
    return POOL_OK;
}

pool_status_t pool_soft_evict(pool_t *pool)
{
    uint64_t closed, marked;
    return control_soft_evict(pool, &closed, &marked);
}
