/* Threads for the driver calls that no borrower should wait on. */
#include "pool/worker.h"

#include "base/thread.h"
#include "pool/bag.h"
#include "pool/connector.h"
#include "pool/driver_call.h"
#include "pool/housekeeper.h"
#include "pool/kill_list.h"
#include "pool/registry.h"
#include "pool/session.h"
#include "pool/watchdog.h"

#include <string.h>

#define FAREWELL SECOND
#define THREAD_RETRY (50 * MILLISECOND)

/* Each kind has its own limit, so that connects to a dead server hold up no cancel or close. */
static const size_t most_busy[WORK_KINDS] = {
    [WORK_CANCEL] = 16, [WORK_CONNECT] = 24, [WORK_CHECK] = 64, [WORK_CLOSE] = 8};

/* Lives on the stack of the owner who waits. */
struct errand_wait {
    atomic_uint done; /* a futex; relaxed, since the pool's lock orders what it announces */
    bool returned;    /* the entry is the owner's again */
};

void worker_assign(pool_t *pool, entry_t *entry, unsigned errand)
{
    entry->errands |= errand;
    if (entry->attended)
        return;
    entry->attended = true;
    entry_queue_t *queue = &pool->run.workers.errands[errand == ERRAND_CLOSE ? WORK_CLOSE : WORK_CHECK];
    entry->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = entry;
    queue->last = entry;
}

/* WORK_KINDS if there is none. */
NEEDS(pool_lock) static work_kind_t next_work(pool_t *pool)
{
    for (work_kind_t kind = 0; kind < WORK_KINDS; kind++) {
        if (pool->run.workers.busy[kind] >= most_busy[kind] || (pool->run.forking && kind != WORK_CANCEL))
            continue;
        if (kind == WORK_CONNECT  ? connector_is_due(pool)
            : kind == WORK_CANCEL ? kill_list_is_due(pool)
                                  : pool->run.workers.errands[kind].first != NULL)
            return kind;
    }
    return WORK_KINDS;
}

static bool ping(entry_t *entry)
{
    bool was_suspect = atomic_exchange(&entry->suspect, false);
    int64_t start = clock_now();
    bool healthy = session_is_alive(entry) && session_validate(entry);
    entry->vouched_at = start;
    /* Its siblings are being checked for the same reason already. */
    if (was_suspect)
        entry->news &= NEWS_DEMOTED;
    return healthy;
}

static bool call_driver(entry_t *entry, unsigned errand, close_reason_t *reason)
{
    switch (errand) {
    case ERRAND_FREE_LOCKS:
        session_free_locks(entry);
        return true;
    case ERRAND_CLEAN:
        return session_clean(entry, reason);
    case ERRAND_PING:
        return ping(entry);
    default:
        session_close(entry);
        settings_drop(entry->settings);
        return true;
    }
}

NEEDS(pool_lock)
static void finish_check(pool_t *pool, entry_t *entry, bool fit, close_reason_t reason)
{
    errand_wait_t *wait = entry->awaited;
    entry->awaited = NULL;
    if (wait) {
        wait->returned = fit;
        POKE(wait->done, 1);
        wake_after_unlock(pool, &wait->done);
    }
    if (!fit)
        bag_retire_unfit(pool, entry, reason);
    else if (!wait || !wait->returned) {
        bag_park(pool, entry);
        housekeeper_soon(pool);
    }
}

bool worker_await(pool_t *pool, entry_t *entry, unsigned errand, int64_t deadline)
{
    errand_wait_t wait = {0};
    lock_pool(pool);
    entry->awaited = &wait;
    worker_assign(pool, entry, errand);
    worker_dispatch(pool);
    while (!PEEK(wait.done) && clock_now() < deadline) {
        unlock_pool(pool);
        futex_wait(&wait.done, 0, deadline);
        lock_pool(pool);
    }
    if (!PEEK(wait.done))
        entry->awaited = NULL;
    /* Nobody has it on loan now, so a drain need not wait for the ping. */
    if (!PEEK(wait.done) && errand == ERRAND_PING) {
        entry_renew(entry, STATE_RESERVED);
        announce_change(pool);
    }
    unlock_pool(pool);
    return wait.returned;
}

NEEDS(pool_lock) static void run_errands(pool_t *pool, entry_queue_t *queue)
{
    entry_t *entry = queue->first;
    queue->first = entry->next;
    worker_dispatch(pool);

    while (entry->errands) {
        unsigned errand = entry->errands & -entry->errands;
        entry->errands &= ~errand;
        unlock_pool(pool);
        close_reason_t reason = CLOSE_DEAD;
        bool fit = call_driver(entry, errand, &reason);
        lock_pool(pool);

        if (errand == ERRAND_CLOSE)
            bag_vacate(pool, entry);
        else if (errand != ERRAND_FREE_LOCKS)
            finish_check(pool, entry, fit, reason);
    }
    entry->attended = false;
}

/* The caller is counted in workers.free. */
NEEDS(pool_lock) static void run_work(pool_t *pool)
{
    for (work_kind_t kind; (kind = next_work(pool)) != WORK_KINDS;) {
        pool->run.workers.free--;
        pool->run.workers.busy[kind]++;
        pool->run.workers.last_work_at = clock_now();
        if (kind == WORK_CONNECT)
            connector_run(pool);
        else if (kind == WORK_CANCEL)
            kill_list_run(pool);
        else
            run_errands(pool, &pool->run.workers.errands[kind]);
        pool->run.workers.busy[kind]--;
        pool->run.workers.free++;
        bag_settle(pool);
    }
    pool->run.workers.free--;
}

static void *run(void *arg)
{
    pool_t *pool = arg;
    lock_pool(pool);
    run_work(pool);
    ended_thread_t previous = thread_note_end(&pool->run.workers.ended);
    bool last = --pool->run.workers.count == 0;
    announce_change(pool);
    unlock_pool(pool);

    if (last)
        watchdog_review();
    thread_join_ended(previous);
    drop_pool(pool);
    return NULL;
}

void worker_dispatch(pool_t *pool)
{
    work_kind_t kind = pool->run.workers.free > 0 ? WORK_KINDS : next_work(pool);
    if (kind == WORK_KINDS)
        return;
    pthread_t thread;
    int failure = thread_start(&thread, "pool-worker", run, pool);
    if (!failure) {
        /* In time, since the worker starts by taking the lock. */
        hold_pool(pool);
        pool->run.workers.count++;
        pool->run.workers.free++;
        return;
    }
    if (kind == WORK_CONNECT && pool->run.workers.count == 0) {
        pool_error_t error;
        error_fill(&error, POOL_SYSTEM, NULL, 0, "cannot start a thread: %s", strerror(failure));
        connector_note_failure(pool, &error);
        announce_change(pool);
    }
    housekeeper_by(pool, clock_now() + THREAD_RETRY);
}

void worker_finish_all(pool_t *pool)
{
    /* Any work that no thread could be started for, or that was waiting for the housekeeper. */
    worker_dispatch(pool);
    if (pool->run.workers.count == 0) {
        pool->run.workers.free++;
        run_work(pool);
    }
    int64_t deadline = clock_now() + FAREWELL;
    while (pool->run.workers.count > 0 && clock_now() < deadline)
        await_change(pool, deadline);
    if (pool->run.workers.count > 0 || !pool->run.workers.ended.exists)
        return;

    ended_thread_t last = pool->run.workers.ended;
    pool->run.workers.ended.exists = false;
    unlock_pool(pool);
    thread_join_ended(last);
    lock_pool(pool);
}
