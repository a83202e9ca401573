/* fork(): the child keeps its pools, but none of their connections, loans or threads. */
#include "control/fork.h"

#include "pool/borrow.h"
#include "pool/cursor.h"
#include "pool/events.h"
#include "pool/housekeeper.h"
#include "pool/registry.h"
#include "pool/sharing.h"
#include "pool/watchdog.h"
#include "pool/worker.h"
#include "replicas/replicas.h"

/* A background call that is under way at the fork may leave a lock of the client library held in
 * the child, so fork() waits a little for it. One to a server that takes longer is only waiting
 * for the network. */
#define SERVER_CALL_WAIT (100 * MILLISECOND)
#define IN_PROCESS_CALL_WAIT (2 * SECOND)

static void quieten(pool_t *pool)
{
    lock_pool(pool);
    pool->run.forking = true;
    int64_t wait = pool->driver->flags & POOL_DRIVER_IN_PROCESS ? IN_PROCESS_CALL_WAIT : SERVER_CALL_WAIT;
    int64_t deadline = pool->run.workers.last_work_at + wait;
    while (pool->run.workers.busy[WORK_CONNECT] + pool->run.workers.busy[WORK_CHECK] +
                   pool->run.workers.busy[WORK_CLOSE] >
               0 &&
           clock_now() < deadline)
        await_change(pool, deadline);
    for (int64_t since; (since = replicas_busy_since(pool)) != 0 && clock_now() < since + wait;)
        await_change(pool, since + wait);
    unlock_pool(pool);
}

UNCHECKED_LOCKING static void before_fork(void)
{
    mutex_lock(&loader_lock);
    mutex_lock(&watchdog_lock);
    mutex_lock(&registry_lock);
    for (pool_t *pool = registry_first(); pool; pool = pool->next)
        quieten(pool);
    for (pool_t *pool = registry_first(); pool; pool = pool->next)
        lock_pool(pool);
    mutex_lock(&leaf_lock);
}

UNCHECKED_LOCKING static void unlock_process(void)
{
    mutex_unlock(&registry_lock);
    mutex_unlock(&watchdog_lock);
    mutex_unlock(&loader_lock);
}

UNCHECKED_LOCKING static void in_parent(void)
{
    mutex_unlock(&leaf_lock);
    for (pool_t *pool = registry_first(); pool; pool = pool->next) {
        pool->run.forking = false;
        /* The housekeeper starts what was held back, but a closed pool has none. */
        if (pool->given_up)
            worker_dispatch(pool);
        housekeeper_by(pool, 0);
        unlock_pool(pool);
    }
    unlock_process();
}

NEEDS(entry_lock) static pool_forked_t whereabouts(const entry_t *entry)
{
    uint64_t word = entry_word(entry);
    bool in_use = (word & STATE_MASK) == STATE_IN_USE;
    if (entry->call.running || (in_use && entry->call.exposed))
        return POOL_FORKED_RUNNING;
    return in_use || entry->open_cursors ? POOL_FORKED_LENT : POOL_FORKED_IDLE;
}

NEEDS(entry_lock) NEEDS(registry_lock) static void abandon_sessions(bool idle)
{
    for (pool_t *pool = registry_first(); pool; pool = pool->next)
        FOR_EACH_ENTRY (entry, pool)
            if (entry->session && pool->driver->abandon && (whereabouts(entry) == POOL_FORKED_IDLE) == idle)
                pool->driver->abandon(entry->session, whereabouts(entry));
}

/* Steering and metrics are each process's own, so only the settings carry over. */
NEEDS(pool_lock) static void start_afresh(pool_t *pool)
{
    FOR_EACH_ENTRY (entry, pool) {
        cursors_orphan(entry);
        entry_orphan(entry);
    }
    POKE(pool->entry_count, 0);
    events_clear(pool);
    sharing_forget(pool);
    registry_start_run(pool);
    replicas_forget(pool);
    /* A part with no host of its own shares the primary's target. */
    bool owns_target = pool->settings && (!pool->primary || option_of(pool, OPTION_MAXIMUM_POOL_SIZE) > 0);
    if (owns_target && pool->driver->target_forked)
        pool->driver->target_forked(pool->settings->endpoint->target);
}

UNCHECKED_LOCKING static void in_child(void)
{
    mutex_unlock(&leaf_lock);
    abandon_sessions(false);
    abandon_sessions(true);
    for (pool_t *pool = registry_first(); pool; pool = pool->next) {
        POKE(pool->contenders, 0);
        start_afresh(pool);
        unlock_pool(pool);
    }
    /* A late release or cancel may have been looking into one of these. */
    for (pool_t *pool = registry_first_spare(); pool; pool = pool->next)
        pthread_mutex_init(&pool->lock, NULL);
    registry_forget_closed();
    watchdog_forget();
    borrow_forget_thread();
    unlock_process();
}

/* At load time, so that no fork can find a lock held and no handler installed. */
static int install_failure;

__attribute__((constructor)) static void install(void)
{
    install_failure = pthread_atfork(before_fork, in_parent, in_child);
}

pool_status_t fork_check_handlers(void)
{
    return install_failure ? fail_system(install_failure, "cannot install the fork handlers") : POOL_OK;
}
