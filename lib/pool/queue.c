/* Borrowers who wait, in order of arrival.
 *
 * No wake-up is lost, because while there are waiters one of two things holds. Either the gate says
 * GATE_WANTED and the entries were scanned since it did, so whoever makes one idle comes here; or a
 * waiter is roused, and will scan. tests/model/bag.pml checks this. */
#include "pool/queue.h"

#include "base/thread.h"
#include "pool/bag.h"
#include "pool/housekeeper.h"
#include "pool/registry.h"
#include "pool/stats.h"
#include "pool/worker.h"

#include <inttypes.h>

enum { ASLEEP, NUDGED, DONE };

/* Lives on its thread's stack. */
struct waiter {
    waiter_t *ahead, *behind;
    request_t *request;
    int64_t stopped_mark; /* the pool's stopped time when the request was last brought up to date */
    int64_t deadline;
    entry_t *entry;
    pool_status_t status;
    atomic_uint signal; /* a futex; written under the lock */
};

int64_t request_deadline(const pool_t *pool, const request_t *request)
{
    int64_t timeout_ms = request->timeout_ms;
    if (timeout_ms == POOL_DEFAULT_TIMEOUT && (timeout_ms = option_of(pool, OPTION_CONNECTION_TIMEOUT)) == 0)
        return NEVER;
    return clock_after(request->since + request->stopped, timeout_ms);
}

static int64_t stopped_time(const pool_t *pool, int64_t now)
{
    return pool->run.queue.stopped_for + (pool->run.queue.stopped_since ? now - pool->run.queue.stopped_since : 0);
}

static void update_deadline(const pool_t *pool, waiter_t *waiter, int64_t now)
{
    int64_t stopped = stopped_time(pool, now);
    waiter->request->stopped += stopped - waiter->stopped_mark;
    waiter->stopped_mark = stopped;
    waiter->deadline = pool->run.queue.stopped_since ? NEVER : request_deadline(pool, waiter->request);
}

static void publish_head(pool_t *pool)
{
    if (pool->run.queue.first)
        POKE(pool->head_since, pool->run.queue.first->request->since);
    update_gate(pool);
}

/* One who was handed a dead connection gets back the place that it had. */
static void enqueue(pool_t *pool, waiter_t *waiter)
{
    waiter_t *ahead = pool->run.queue.last;
    while (ahead && ahead->request->since > waiter->request->since)
        ahead = ahead->ahead;
    waiter_t **link = ahead ? &ahead->behind : &pool->run.queue.first;
    waiter->ahead = ahead;
    waiter->behind = *link;
    *(waiter->behind ? &waiter->behind->ahead : &pool->run.queue.last) = waiter;
    *link = waiter;
    pool->run.queue.length++;
    publish_head(pool);
}

static void signal_waiter(pool_t *pool, waiter_t *waiter, unsigned signal)
{
    bool asleep = PEEK(waiter->signal) == ASLEEP;
    atomic_uint *futex = &waiter->signal;
    /* Released: a waiter that sees DONE reads its outcome with no lock, and may be gone at once. */
    atomic_store_explicit(futex, signal, memory_order_release);
    if (asleep)
        wake_after_unlock(pool, futex);
}

static void dismiss(pool_t *pool, waiter_t *waiter, pool_status_t status, entry_t *entry)
{
    *(waiter->ahead ? &waiter->ahead->behind : &pool->run.queue.first) = waiter->behind;
    *(waiter->behind ? &waiter->behind->ahead : &pool->run.queue.last) = waiter->ahead;
    pool->run.queue.length--;
    if (pool->run.queue.roused == waiter)
        pool->run.queue.roused = NULL;
    publish_head(pool);

    pool->run.counters.timeouts += status == POOL_TIMEOUT;
    pool->run.counters.rejected += status == POOL_OVERLOADED || status == POOL_SUSPENDED;
    waiter->status = status;
    waiter->entry = entry;
    signal_waiter(pool, waiter, DONE);
}

static bool can_serve(const pool_t *pool)
{
    return pool->run.queue.first && !(PEEK(pool->gate) & GATE_SHUT);
}

void queue_serve(pool_t *pool)
{
    for (entry_t *entry; can_serve(pool) && (entry = bag_scan(pool, STATE_IN_USE));)
        dismiss(pool, pool->run.queue.first, POOL_OK, entry);
}

void queue_offer(pool_t *pool, entry_t *entry)
{
    if (!can_serve(pool) || pool->run.queue.roused)
        return;
    waiter_t *head = pool->run.queue.first;
    uint64_t word = entry_word(entry);
    if (clock_now() - head->request->since < OVERTAKING_TIME) {
        pool->run.queue.roused = head;
        update_gate(pool);
        signal_waiter(pool, head, NUDGED);
    } else if (PEEK(entry->pool) == pool && entry_claim(entry, word, STATE_IN_USE))
        dismiss(pool, head, POOL_OK, entry);
}

void queue_fail_all(pool_t *pool, pool_status_t status)
{
    while (pool->run.queue.first)
        dismiss(pool, pool->run.queue.first, status, NULL);
}

/* Why the last in the queue may not stay there, if so. */
static pool_status_t refusal(const pool_t *pool)
{
    size_t most = size_option(pool, OPTION_MAX_WAITERS);
    if (pool->run.paused_to_switch)
        return POOL_OK;
    if (pool->run.suspended && option_of(pool, OPTION_SUSPEND_POLICY) == SUSPEND_FAIL)
        return POOL_SUSPENDED;
    return most > 0 && pool->run.queue.length > most ? POOL_OVERLOADED : POOL_OK;
}

void queue_review(pool_t *pool)
{
    int64_t now = clock_now();
    pool->run.queue.stopped_for = stopped_time(pool, now);
    bool stopped = pool->run.suspended && option_of(pool, OPTION_SUSPEND_POLICY) == SUSPEND_BLOCK;
    pool->run.queue.stopped_since = stopped ? now : 0;

    while (pool->run.queue.last && refusal(pool) == POOL_SUSPENDED)
        dismiss(pool, pool->run.queue.last, POOL_SUSPENDED, NULL);
    for (waiter_t *waiter = pool->run.queue.first; waiter; waiter = waiter->behind) {
        int64_t before = waiter->deadline;
        update_deadline(pool, waiter, now);
        if (waiter->deadline != before)
            signal_waiter(pool, waiter, NUDGED);
    }
}

void queue_shed(pool_t *pool)
{
    while (refusal(pool) == POOL_OVERLOADED)
        dismiss(pool, pool->run.queue.last, POOL_OVERLOADED, NULL);
}

int64_t queue_first_deadline(const pool_t *pool)
{
    int64_t first = NEVER;
    for (const waiter_t *waiter = pool->run.queue.first; waiter; waiter = waiter->behind)
        first = earlier(first, waiter->deadline);
    return first;
}

static pool_status_t report_timeout(pool_t *pool, const request_t *request)
{
    int64_t waited = clock_now() - request->since;
    if (request->timeout_ms != 0)
        timing_record(&pool->timings[TIMING_WAIT], waited);
    const pool_error_t *cause = &pool->run.connects.failure;
    pool_stats_t stats = stats_count(pool);
    const char *state = "";
    if (is_paused(pool))
        state = "; the pool is suspended";
    else if (pool->run.connects.under_way > 0)
        state = "; a connect is under way";
    pool_error_t error;
    error_fill(&error, POOL_TIMEOUT, cause->sqlstate, cause->code,
               "pool \"%s\": no connection after %" PRId64 " ms (total=%" PRIu64 ", active=%" PRIu64 ", idle=%" PRIu64
               ", waiting=%" PRIu64 ")%s%s%s",
               pool->name, waited / MILLISECOND, stats.total, stats.active, stats.idle, stats.waiting, state,
               cause->status ? "; last connect failure: " : "", cause->message);
    return error_raise(&error);
}

/* With no lock. Hundreds may have been turned away at once, and would stand in line for it. */
static pool_status_t explain(pool_t *pool, pool_status_t status)
{
    const pool_error_t *cause = &pool->run.connects.failure;
    pool_error_t error;
    switch (status) {
    case POOL_SUSPENDED:
        return fail(status, "pool \"%s\" is suspended, and suspend_policy is fail", pool->name);
    case POOL_OVERLOADED:
        return fail(status, "pool \"%s\" is overloaded: max_waiters is %" PRId64 ", and as many are waiting",
                    pool->name, option_of(pool, OPTION_MAX_WAITERS));
    case POOL_CANCELLED:
        return fail(status, "pool \"%s\": the wait was ended by pool_interrupt", pool->name);
    case POOL_CONNECT:
        lock_pool(pool);
        error_fill(&error, status, cause->sqlstate, cause->code, "pool \"%s\" cannot connect: %s", pool->name,
                   cause->message);
        unlock_pool(pool);
        return error_raise(&error);
    default:
        return fail_pool_closed(pool);
    }
}

pool_status_t queue_give_up(pool_t *pool, const request_t *request)
{
    lock_pool(pool);
    pool->run.counters.timeouts++;
    report_timeout(pool, request);
    unlock_pool(pool);
    return POOL_TIMEOUT;
}

static bool is_done(const waiter_t *waiter)
{
    return atomic_load_explicit(&waiter->signal, memory_order_acquire) == DONE;
}

static void join(pool_t *pool, waiter_t *waiter)
{
    bool scanned = pool->run.queue.first && !pool->run.queue.roused;
    int64_t now = pool->run.queue.stopped_since ? clock_now() : 0;
    waiter->stopped_mark = stopped_time(pool, now);
    update_deadline(pool, waiter, now);
    enqueue(pool, waiter);
    if (!scanned)
        queue_serve(pool);
    housekeeper_note_traffic(pool);
    if (is_done(waiter))
        return;

    pool_status_t status = refusal(pool);
    if (waiter->request->timeout_ms == 0 && status != POOL_SUSPENDED) {
        status = POOL_TIMEOUT;
        /* Or a caller who only polls would never see the pool grow. */
        pool->run.connects.one_wanted =
            !is_paused(pool) && pool->run.counted < size_option(pool, OPTION_MAXIMUM_POOL_SIZE);
    }
    if (status != POOL_OK)
        dismiss(pool, waiter, status, NULL);
    worker_dispatch(pool);
    if (pool->run.paused_to_switch)
        announce_change(pool);
}

/* Called with the lock. Returns without it once the waiter is done. */
static void sleep_in_queue(pool_t *pool, waiter_t *waiter)
{
    while (!is_done(waiter)) {
        int64_t deadline = waiter->deadline;
        POKE(waiter->signal, ASLEEP);
        unlock_pool(pool);
        do
            futex_wait(&waiter->signal, ASLEEP, deadline);
        while (PEEK(waiter->signal) == ASLEEP && clock_now() < deadline);
        if (is_done(waiter))
            return;

        lock_pool(pool);
        if (is_done(waiter))
            break;
        POKE(waiter->signal, NUDGED);
        if (pool->run.queue.roused == waiter) {
            pool->run.queue.roused = NULL;
            update_gate(pool);
            queue_serve(pool);
            worker_dispatch(pool);
        }
        if (!is_done(waiter) && clock_now() >= waiter->deadline)
            dismiss(pool, waiter, POOL_TIMEOUT, NULL);
    }
    /* Only a waiter's own thread times it out, so that always ends here. */
    if (waiter->status == POOL_TIMEOUT)
        report_timeout(pool, waiter->request);
    unlock_pool(pool);
}

pool_status_t queue_wait(pool_t *pool, request_t *request, entry_t **entry)
{
    pool_status_t status = housekeeper_start(pool);
    if (status != POOL_OK)
        return status;
    lock_pool(pool);
    if (pool->closed) {
        status = fail_pool_closed(pool);
        unlock_pool(pool);
        return status;
    }
    hold_pool(pool);
    waiter_t waiter = {.request = request, .signal = NUDGED};
    join(pool, &waiter);
    sleep_in_queue(pool, &waiter);

    if (waiter.status != POOL_OK && waiter.status != POOL_TIMEOUT)
        explain(pool, waiter.status);
    drop_pool(pool);
    *entry = waiter.entry;
    return waiter.status;
}
