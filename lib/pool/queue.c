/* Borrowers who wait, in order of arrival.
 *
 * No wake-up is lost, because while there are waiters one of two things holds. Either the gate says
 * GATE_WANTED and the entries were scanned since it did, so whoever makes one idle comes here; or a
 * waiter is roused, and will scan. tests/model/bag.pml checks this. */
#include "pool/queue.h"

#include "base/thread.h"
#include "pool/bag.h"
#include "pool/housekeeper.h"
#include "pool/refusal.h"
#include "pool/worker.h"

#define OVERLOAD_AFTER SECOND
/* About one short transaction. */
#define WRITERS_SPIN (10 * MICROSECOND)
#define FIRST_NAP (250 * MICROSECOND)
#define LONGEST_NAP (16 * MILLISECOND)
#define NAP_PER_CONTENDER (40 * MICROSECOND)

/* Thousands of threads that woke by themselves would all want the lock, and keep its holder from the processor. So in
 * a longer queue than this the housekeeper keeps their times, as it does for jobs, and wakes them with the outcome.
 * Their own timers are late, and only for a housekeeper that the logger holds up. */
enum { LONG_QUEUE = 256 };
#define KEPT_TIMER_SLACK SECOND

/* A request is passed over once the time that it has left is less than this many times the usual work. */
enum { WORK_MARGIN = 3 };

int64_t waiter_deadline(const pool_t *pool, const waiter_t *waiter)
{
    int64_t timeout_ms = waiter->timeout_ms;
    if (timeout_ms == POOL_DEFAULT_TIMEOUT && (timeout_ms = option_of(pool, OPTION_CONNECTION_TIMEOUT)) == 0)
        return waiter->limit;
    return earlier(waiter->limit, clock_after(waiter->since + waiter->stopped, timeout_ms));
}

static waiter_t *waiter_of(heap_node_t *timer)
{
    return (waiter_t *)((char *)timer - offsetof(waiter_t, timer));
}

NEEDS(pool_lock) static int64_t stopped_time(const pool_t *pool, int64_t now)
{
    return pool->run.queue.stopped_for + (pool->run.queue.stopped_since ? now - pool->run.queue.stopped_since : 0);
}

/* The pause of a switchover is no overload, nor is a suspension that stops the clock. */
NEEDS(pool_lock) static int64_t shedding_time(const pool_t *pool, const waiter_t *waiter)
{
    int64_t timeout_ms = option_of(pool, OPTION_OVERLOAD_TIMEOUT);
    if (timeout_ms == 0 || waiter->is_check || pool->run.paused_to_switch || pool->run.queue.stopped_since)
        return NEVER;
    return later(pool->run.queue.busy_since + OVERLOAD_AFTER, clock_after(waiter->since + waiter->stopped, timeout_ms));
}

NEEDS(pool_lock) static void start_timer(pool_t *pool, waiter_t *waiter, int64_t now)
{
    int64_t stopped = stopped_time(pool, now);
    waiter->stopped += stopped - waiter->stopped_mark;
    waiter->stopped_mark = stopped;
    int64_t deadline = pool->run.queue.stopped_since ? waiter->limit : waiter_deadline(pool, waiter);
    int64_t shed_at = shedding_time(pool, waiter);
    waiter->sheds = shed_at < deadline;
    heap_add(&pool->run.queue.deadlines, &waiter->timer, earlier(deadline, shed_at));
    if (waiter->kept)
        housekeeper_alarm(pool, waiter->timer.time);
}

NEEDS(pool_lock) static void publish_head(pool_t *pool)
{
    if (pool->run.queue.borrowers.first)
        POKE(pool->head_since, pool->run.queue.borrowers.first->since);
    update_gate(pool);
}

/* One who was handed a dead connection gets back the place that it had, which is near the front. */
void queue_add_borrower(pool_t *pool, waiter_t *waiter)
{
    waiter_t *behind = waiter->queued || waiter->is_check ? pool->run.queue.in_turn : NULL;
    while (behind && !waiter->is_check && behind->since <= waiter->since)
        behind = behind->behind;
    waiter_list_insert(&pool->run.queue.borrowers, waiter, behind);
    if (behind == pool->run.queue.in_turn)
        pool->run.queue.in_turn = waiter;
    waiter->waiting = WAITING_FOR_CONNECTION;
    waiter->queued = true;
    pool->run.queue.has_check |= waiter->is_check;
    publish_head(pool);
}

NEEDS(pool_lock) static void enqueue(pool_t *pool, waiter_t *waiter)
{
    if (waiter_count(pool) == 0)
        pool->run.queue.busy_since = waiter->queued ? clock_now() : waiter->since;
    if (waiter->grouped && !pool->run.queue.has_leader)
        pool->run.queue.has_leader = waiter->leads = true;
    if (waiter->grouped && !waiter->leads) {
        waiter_list_t *writers = &pool->run.queue.writers;
        waiter_list_insert(writers, waiter, waiter->rerun ? writers->first : NULL);
        waiter->waiting = WAITING_FOR_GROUP;
    } else
        queue_add_borrower(pool, waiter);
}

void queue_leave(pool_t *pool, waiter_t *waiter)
{
    bool pausing = waiter->waiting == WAITING_TO_RETRY;
    heap_remove(pausing ? &pool->run.queue.pauses : &pool->run.queue.deadlines, &waiter->timer);
    if (waiter->waiting == WAITING_FOR_GROUP)
        waiter_list_remove(&pool->run.queue.writers, waiter);
    else if (!pausing) {
        if (pool->run.queue.in_turn == waiter)
            pool->run.queue.in_turn = waiter->behind;
        if (pool->run.queue.roused == waiter)
            pool->run.queue.roused = NULL;
        waiter_list_remove(&pool->run.queue.borrowers, waiter);
        pool->run.queue.has_check &= !waiter->is_check;
        publish_head(pool);
    }
    pool->run.queue.kept -= waiter->kept;
    waiter->waiting = WAITING_NOWHERE;
    /* Relaxed: only the holder of this pool's lock acts on what it finds here. */
    POKE(waiter->pool, NULL);
}

static void signal_thread(pool_t *pool, waiter_t *waiter, unsigned signal)
{
    bool asleep = PEEK(waiter->signal) == WAITER_ASLEEP;
    atomic_uint *futex = &waiter->signal;
    /* Released: a waiter that is done reads its outcome with no lock, and may be gone at once. */
    atomic_store_explicit(futex, signal, memory_order_release);
    if (asleep)
        wake_after_unlock(pool, futex);
}

NEEDS(pool_lock) static void dismiss(pool_t *pool, waiter_t *waiter, pool_status_t status, entry_t *entry)
{
    if (waiter->waiting != WAITING_NOWHERE)
        queue_leave(pool, waiter);
    if (status != POOL_OK)
        refusal_record(pool, waiter, status);
    waiter->entry = entry;
    if (waiter->notify)
        waiter_list_insert(&pool->run.to_notify, waiter, NULL);
    else
        signal_thread(pool, waiter, WAITER_DONE);
}

/* A few slow requests should not reorder a short queue, so half of its time must have gone. In an overload, work that
 * needs more than half of the limit could then never finish, so there it is enough that the work hardly fits. */
NEEDS(pool_lock) static bool has_too_little_time(const pool_t *pool, const waiter_t *waiter)
{
    if (waiter->limit == NEVER)
        return false;
    int64_t now = clock_now();
    int64_t left = waiter->limit - now, work = PEEK(pool->usual_work);
    if (now - pool->run.queue.busy_since >= OVERLOAD_AFTER && left < work + work / 2)
        return true;
    return left < earlier(WORK_MARGIN * work, now - waiter->since);
}

/* In a long queue, each request would get its connection just at its limit, and fail in its SQL. So those
 * with too little time left are served only when nobody else waits, the newest first. */
NEEDS(pool_lock) static waiter_t *next_to_serve(pool_t *pool)
{
    waiter_t *waiter = pool->run.queue.in_turn;
    while (waiter && waiter->behind && has_too_little_time(pool, waiter))
        waiter = waiter->behind;
    pool->run.queue.in_turn = waiter;
    return waiter ? waiter : pool->run.queue.borrowers.last;
}

NEEDS(pool_lock) static bool can_serve(const pool_t *pool)
{
    return pool->run.queue.borrowers.first && !(PEEK(pool->gate) & GATE_SHUT);
}

void queue_serve(pool_t *pool)
{
    for (entry_t *entry; can_serve(pool) && (entry = bag_scan(pool, STATE_IN_USE));)
        dismiss(pool, next_to_serve(pool), POOL_OK, entry);
}

void queue_offer(pool_t *pool, entry_t *entry)
{
    if (!can_serve(pool) || pool->run.queue.roused)
        return;
    waiter_t *head = pool->run.queue.borrowers.first;
    uint64_t word = entry_word(entry);
    if (!head->notify && clock_now() - head->since < OVERTAKING_TIME) {
        pool->run.queue.roused = head;
        update_gate(pool);
        signal_thread(pool, head, WAITER_NUDGED);
    } else if (PEEK(entry->pool) == pool && entry_claim(entry, word, STATE_IN_USE))
        dismiss(pool, next_to_serve(pool), POOL_OK, entry);
}

/* If a waiter that was roused has left, somebody must look for idle entries in its place. */
NEEDS(pool_lock) static void dismiss_and_serve(pool_t *pool, waiter_t *waiter, pool_status_t status)
{
    bool roused = pool->run.queue.roused == waiter;
    dismiss(pool, waiter, status, NULL);
    if (roused) {
        queue_serve(pool);
        worker_dispatch(pool);
    }
}

/* An event loop needs the lock to submit, so a crowd of jobs expires in turns of about half a millisecond. */
enum { JOBS_PER_EXPIRY = 512 };

int64_t queue_expire(pool_t *pool)
{
    heap_t *deadlines = &pool->run.queue.deadlines, *pauses = &pool->run.queue.pauses;
    int64_t now = clock_now();
    for (size_t jobs = 0; heap_earliest(deadlines) <= now && jobs < JOBS_PER_EXPIRY;) {
        waiter_t *waiter = waiter_of(deadlines->top);
        jobs += waiter->notify != NULL;
        dismiss_and_serve(pool, waiter, waiter->sheds ? POOL_OVERLOADED : POOL_TIMEOUT);
    }
    while (heap_earliest(pauses) <= now)
        dismiss(pool, waiter_of(pauses->top), POOL_OK, NULL);
    return earlier(heap_earliest(deadlines), heap_earliest(pauses));
}

/* NULL if nobody waits. */
NEEDS(pool_lock) static waiter_t *newest(const pool_t *pool)
{
    waiter_t *borrower = pool->run.queue.borrowers.last, *writer = pool->run.queue.writers.last;
    return !borrower || (writer && writer->since >= borrower->since) ? writer : borrower;
}

void queue_fail_all(pool_t *pool, pool_status_t status)
{
    while (pool->run.queue.borrowers.first)
        dismiss(pool, pool->run.queue.borrowers.first, status, NULL);
    while (pool->run.queue.writers.first)
        dismiss(pool, pool->run.queue.writers.first, status, NULL);
    while (status == POOL_CLOSED && pool->run.queue.pauses.top)
        dismiss(pool, waiter_of(pool->run.queue.pauses.top), status, NULL);
}

/* Why the newest waiter may not stay, if so. */
NEEDS(pool_lock) static pool_status_t refusal(const pool_t *pool)
{
    size_t most = size_option(pool, OPTION_MAX_WAITERS);
    if (pool->run.paused_to_switch || waiter_count(pool) == 0)
        return POOL_OK;
    if (pool->run.suspended && option_of(pool, OPTION_SUSPEND_POLICY) == SUSPEND_FAIL)
        return POOL_SUSPENDED;
    return most > 0 && waiter_count(pool) > most ? POOL_OVERLOADED : POOL_OK;
}

NEEDS(pool_lock) static void refuse(pool_t *pool, waiter_t *waiter, pool_status_t status)
{
    waiter->sheds = false;
    dismiss_and_serve(pool, waiter, status);
}

NEEDS(pool_lock) static void restart_timers(pool_t *pool, waiter_t *first, int64_t now)
{
    for (waiter_t *waiter = first; waiter; waiter = waiter->behind) {
        int64_t before = waiter->timer.time;
        heap_remove(&pool->run.queue.deadlines, &waiter->timer);
        start_timer(pool, waiter, now);
        if (waiter->timer.time != before && !waiter->notify)
            signal_thread(pool, waiter, WAITER_NUDGED);
    }
}

void queue_review(pool_t *pool)
{
    int64_t now = clock_now();
    if (pool->run.queue.stopped_since)
        pool->run.queue.busy_since = now;
    pool->run.queue.stopped_for = stopped_time(pool, now);
    bool stopped = pool->run.suspended && option_of(pool, OPTION_SUSPEND_POLICY) == SUSPEND_BLOCK;
    pool->run.queue.stopped_since = stopped ? now : 0;

    while (refusal(pool) == POOL_SUSPENDED)
        refuse(pool, newest(pool), POOL_SUSPENDED);
    restart_timers(pool, pool->run.queue.borrowers.first, now);
    restart_timers(pool, pool->run.queue.writers.first, now);
}

void queue_shed(pool_t *pool)
{
    while (refusal(pool) == POOL_OVERLOADED)
        refuse(pool, newest(pool), POOL_OVERLOADED);
}

void queue_give_up(pool_t *pool, waiter_t *waiter)
{
    lock_pool(pool);
    refusal_record(pool, waiter, POOL_TIMEOUT);
    unlock_pool(pool);
}

/* The waiter stores its pool and then reads `withdrawn`, and this does the reverse, so one sees the other.
 * Pools are never freed, so one that the waiter has left meanwhile can still be locked. */
void queue_withdraw(waiter_t *waiter)
{
    atomic_store(&waiter->withdrawn, true);
    pool_t *pool = atomic_load(&waiter->pool);
    if (!pool)
        return;
    lock_pool(pool);
    if (PEEK(waiter->pool) == pool)
        dismiss_and_serve(pool, waiter, POOL_CANCELLED);
    unlock_pool(pool);
}

/* False if the waiter has been dismissed instead. */
NEEDS(pool_lock) static bool enter(pool_t *pool, waiter_t *waiter)
{
    POKE(waiter->signal, WAITER_NUDGED);
    if (waiter->notify)
        atomic_store(&waiter->pool, pool);
    if (pool->closed || atomic_load(&waiter->withdrawn)) {
        POKE(waiter->pool, NULL);
        dismiss(pool, waiter, PEEK(waiter->withdrawn) ? POOL_CANCELLED : POOL_CLOSED, NULL);
        return false;
    }
    keep_pool(pool, waiter);
    waiter->kept = waiter->notify || waiter_count(pool) >= LONG_QUEUE;
    pool->run.queue.kept += waiter->kept;
    return true;
}

bool queue_may_follow(const pool_t *pool, const waiter_t *member)
{
    return !(PEEK(pool->gate) & GATE_SHUT) && !(entry_word(member->entry) & MARK_EVICTED);
}

NEEDS(pool_lock) static void join(pool_t *pool, waiter_t *waiter)
{
    bool scanned = pool->run.queue.borrowers.first && !pool->run.queue.roused;
    int64_t now = pool->run.queue.stopped_since ? clock_now() : 0;
    enqueue(pool, waiter);
    waiter->stopped_mark = stopped_time(pool, now);
    start_timer(pool, waiter, now);
    if (waiter->waiting == WAITING_FOR_GROUP && pool->run.queue.open_group &&
        queue_may_follow(pool, pool->run.queue.open_group)) {
        waiter->follows = pool->run.queue.open_group;
        pool->run.queue.open_group = NULL;
        dismiss(pool, waiter, POOL_OK, waiter->follows->entry);
    }
    if (!scanned)
        queue_serve(pool);
    housekeeper_note_traffic(pool);
    if (waiter->waiting == WAITING_NOWHERE)
        return;

    if (waiter->holds_loan) {
        pool->run.queue.nested_waits++;
        pool->run.queue.nested_site = waiter->site;
    }
    pool_status_t status = refusal(pool);
    if (waiter->timeout_ms == 0 && status != POOL_SUSPENDED) {
        status = POOL_TIMEOUT;
        /* Or a caller who only polls would never see the pool grow. */
        pool->run.connects.one_wanted =
            !is_paused(pool) && pool->run.counted < size_option(pool, OPTION_MAXIMUM_POOL_SIZE);
    }
    if (status != POOL_OK)
        refuse(pool, waiter, status);
    worker_dispatch(pool);
    if (pool->run.paused_to_switch)
        announce_change(pool);
}

/* Many may reach their deadlines at once. Whoever gets the lock ends all of those waits, so the rest nap
 * instead of standing in line for it. The more they are, the longer each naps, or their looks would keep the holder
 * from the processor. */
TAKES_IF(true, pool_lock) UNCHECKED_LOCKING static bool nap_or_lock(pool_t *pool, waiter_t *waiter)
{
    for (int64_t nap = FIRST_NAP; nap <= LONGEST_NAP && PEEK(waiter->signal) == WAITER_ASLEEP; nap *= 4) {
        if (try_lock_pool(pool))
            return true;
        /* Relaxed: the count only sets the pace. */
        int64_t others = atomic_fetch_add_explicit(&pool->contenders, 1, memory_order_relaxed);
        futex_wait(&waiter->signal, WAITER_ASLEEP, clock_now() + nap + others * NAP_PER_CONTENDER);
        atomic_fetch_sub_explicit(&pool->contenders, 1, memory_order_relaxed);
    }
    return false;
}

/* Returns whether the caller has the lock; if not, it is done. */
TAKES_IF(true, pool_lock)
UNCHECKED_LOCKING static bool await_news(pool_t *pool, waiter_t *waiter, bool spins, int64_t deadline)
{
    if (spins)
        spin_while(&waiter->signal, WAITER_NUDGED, clock_now() + WRITERS_SPIN);
    while (PEEK(waiter->signal) == WAITER_ASLEEP) {
        futex_wait(&waiter->signal, WAITER_ASLEEP, deadline);
        if (PEEK(waiter->signal) == WAITER_ASLEEP && clock_now() >= deadline)
            break;
    }
    if (nap_or_lock(pool, waiter))
        return true;
    if (waiter_is_done(waiter))
        return false;
    lock_pool(pool);
    return true;
}

/* A writer spins if its turn may come before it could fall asleep; see turns.h. */
NEEDS(pool_lock) static bool expects_turn(const pool_t *pool, const waiter_t *waiter)
{
    return waiter->waiting == WAITING_FOR_GROUP && (!waiter->ahead || PEEK(pool->returning) > 0) && thread_may_spin();
}

RELEASES(pool_lock) static void sleep_in_queue(pool_t *pool, waiter_t *waiter)
{
    for (bool spins = false; waiter->waiting != WAITING_NOWHERE;) {
        int64_t deadline = waiter->timer.time;
        if (waiter->kept && deadline < NEVER - KEPT_TIMER_SLACK)
            deadline += KEPT_TIMER_SLACK;
        spins = !spins && expects_turn(pool, waiter);
        if (!spins)
            POKE(waiter->signal, WAITER_ASLEEP);
        unlock_pool(pool);
        if (!await_news(pool, waiter, spins, deadline))
            return;
        if (waiter->waiting == WAITING_NOWHERE)
            break;
        POKE(waiter->signal, WAITER_NUDGED);
        if (pool->run.queue.roused == waiter) {
            pool->run.queue.roused = NULL;
            update_gate(pool);
            queue_serve(pool);
            worker_dispatch(pool);
        }
        if (waiter->waiting != WAITING_NOWHERE)
            queue_expire(pool);
    }
    unlock_pool(pool);
    /* Only a writer that has been taken out of the queue has yet to be woken. */
    waiter_sleep_until_woken(waiter);
}

RELEASES(pool_lock) static void await_end(pool_t *pool, waiter_t *waiter)
{
    if (waiter->notify)
        unlock_pool(pool);
    else
        sleep_in_queue(pool, waiter);
}

void queue_wait(pool_t *pool, waiter_t *waiter)
{
    pool_status_t status = housekeeper_start(pool);
    if (status != POOL_OK) {
        error_keep_last(&waiter->failure, status);
        waiter_wake(waiter);
        return;
    }
    lock_pool(pool);
    if (enter(pool, waiter))
        join(pool, waiter);
    await_end(pool, waiter);
}

void queue_pause(pool_t *pool, waiter_t *waiter, int64_t until)
{
    lock_pool(pool);
    if (enter(pool, waiter)) {
        waiter->waiting = WAITING_TO_RETRY;
        heap_add(&pool->run.queue.pauses, &waiter->timer, until);
        if (waiter->kept)
            housekeeper_alarm(pool, until);
    }
    await_end(pool, waiter);
}
