/* Moves a pool to another database or login, with no loan on the old one overlapping one on the new. */
#include "control/control.h"
#include "control/reconfigure.h"
#include "control/steer.h"
#include "pool/bag.h"
#include "pool/connector.h"
#include "pool/events.h"
#include "pool/queue.h"
#include "pool/registry.h"
#include "pool/worker.h"

enum { USUAL_DRAIN_MS = 10000 };

/* A worker connects, so that even a name lookup that hangs cannot hold up the caller. */
static pool_status_t probe(pool_t *pool, settings_t *settings)
{
    int64_t longest_ms = connector_longest_attempt_ms(settings) + option_of(pool, OPTION_VALIDATION_TIMEOUT);
    int64_t deadline = clock_after(clock_now(), longest_ms);
    pool->run.probe = (probe_t){.settings = settings};
    worker_dispatch(pool);
    pool_status_t status;
    while ((status = steer_check_wanted(pool)) == POOL_OK && !pool->run.probe.done && clock_now() < deadline)
        await_change(pool, deadline);

    pool_error_t *error = &pool->run.probe.error;
    if (status == POOL_OK && !pool->run.probe.done)
        status = fail(POOL_CONNECT, "the new target did not answer within login_timeout");
    else if (status == POOL_OK && error->status != POOL_OK) {
        bool keeps_status = error->status == POOL_READ_ONLY || error->status == POOL_NOMEM;
        error_fill(error, keeps_status ? error->status : POOL_CONNECT, error->sqlstate, error->code,
                   "the new target cannot be used: %s", error->message);
        status = error_raise(error);
    }
    if (pool->run.probe.entry)
        bag_evict(pool, pool->run.probe.entry, CLOSE_EVICTED);
    pool->run.probe = (probe_t){0};
    return status;
}

static void set_pause(pool_t *pool, bool paused)
{
    pool->run.paused_to_switch = paused;
    update_gate(pool);
    queue_review(pool);
    bag_settle(pool);
}

/* Leaves in *settings those that the pool no longer needs. */
static pool_status_t switch_to(pool_t *pool, settings_t **settings, int64_t drain_ms, int64_t *paused)
{
    pool_status_t status = probe(pool, *settings);
    if (status != POOL_OK)
        return status;

    int64_t start = clock_now();
    set_pause(pool, true);
    /* Giving up would not help the waiters of a pool that stays suspended. */
    status = steer_drain(pool, drain_ms, !pool->run.suspended);
    if (status == POOL_OK)
        *settings = reconfigure_apply(pool, *settings, true, "switchover");
    set_pause(pool, false);
    *paused = clock_now() - start;
    return status;
}

pool_status_t control_switchover(pool_t *pool, const pool_config_t *changes, int64_t drain_ms, int64_t *paused)
{
    if (drain_ms < POOL_DEFAULT_TIMEOUT)
        return fail(POOL_MISUSE, "pool_switchover: the timeout is negative");
    settings_t *settings;
    pool_status_t status = reconfigure_lock(pool, "pool_switchover", changes, &settings);
    if (status != POOL_OK)
        return status;

    hold_pool(pool);
    status = steer_check_suspension_allowed(pool);
    if (status == POOL_OK) {
        pool->run.switching = true;
        status = switch_to(pool, &settings, drain_ms == POOL_DEFAULT_TIMEOUT ? USUAL_DRAIN_MS : drain_ms, paused);
        pool->run.switching = false;
    }
    if (status != POOL_OK)
        event_add(pool, LOG_WARNING, "switchover_failed", "staying on the old target: %s", pool_errmsg());
    unlock_pool(pool);
    settings_drop(settings);
    drop_pool(pool);
    return status;
}

pool_status_t pool_switchover(pool_t *pool, const pool_config_t *changes, int64_t drain_ms)
{
    int64_t paused;
    return control_switchover(pool, changes, drain_ms, &paused);
}
