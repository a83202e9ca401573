/* Brackets every driver call on a session, and stops the ones that must not go on. */
#include "call.h"

#include "bag.h"
#include "loan.h"
#include "thread.h"
#include "watchdog.h"
#include "worker.h"

#define SHORTEST_GRACE (200 * MILLISECOND)
/* The rest of a stream is read and dropped for this long; then the server is told to stop sending. */
#define DRAIN_TIME (20 * MILLISECOND)

static void lock(entry_t *entry)
{
    pthread_mutex_lock(&entry->call.lock);
}

static void unlock(entry_t *entry)
{
    pthread_mutex_unlock(&entry->call.lock);
}

/* `progress` is relaxed: the entry's lock orders what it announces. */
static void await_progress(entry_t *entry)
{
    unsigned seen = PEEK(entry->call.progress);
    unlock(entry);
    futex_wait(&entry->call.progress, seen, NEVER);
    lock(entry);
}

static void announce_progress(entry_t *entry)
{
    POKE(entry->call.progress, PEEK(entry->call.progress) + 1);
    futex_wake(&entry->call.progress);
}

static inline bool begin_locked(entry_t *entry, call_kind_t kind, int64_t deadline, const char *sql)
{
    call_t *call = &entry->call;
    bool allowed = !call->severed || kind == CALL_FINAL;
    if (allowed) {
        call->running = true;
        call->kind = kind;
        call->sql = sql;
        if (kind == CALL_DRAIN) {
            call->last_moment = deadline;
            deadline = earlier(deadline, clock_now() + DRAIN_TIME);
        }
        if (deadline != NEVER)
            watchdog_arm(entry, deadline);
    } else
        POKE(entry->session_state, PEEK(entry->session_state) | POOL_SESSION_BROKEN);
    return allowed;
}

bool call_begin(entry_t *entry, call_kind_t kind, int64_t deadline, const char *sql)
{
    lock(entry);
    bool allowed = begin_locked(entry, kind, deadline, sql);
    unlock(entry);
    return allowed;
}

bool call_begin_statement(entry_t *entry, const char *sql)
{
    lock(entry);
    /* Read under the lock, so that a change is either seen here or brought by call_follow_timeout(). */
    int64_t limit_ms = loan_timeout_ms(entry);
    entry->call.pool_timeout_ms = entry->loan.own_timeout ? -1 : limit_ms;
    bool allowed = begin_locked(entry, CALL_STATEMENT, limit_ms > 0 ? clock_after(clock_now(), limit_ms) : NEVER, sql);
    unlock(entry);
    return allowed;
}

/* The deadline stays armed meanwhile, so a cancel that hangs ends in a cut. */
static unsigned outlast_stop(entry_t *entry, unsigned state)
{
    call_t *call = &entry->call;
    while (call->cancelling && !call->severed)
        await_progress(entry);
    if (!call->severed && !(state & POOL_SESSION_BROKEN) && entry->driver->recover) {
        unlock(entry);
        pool_error_t ignored;
        bool recovered = entry->driver->recover(entry->session, &ignored) == POOL_OK;
        state = entry->driver->state(entry->session) | (recovered ? 0 : POOL_SESSION_BROKEN);
        lock(entry);
    }
    announce_progress(entry);
    return call->severed ? state | POOL_SESSION_BROKEN : state;
}

/* What one session has learnt about its server goes for the others too. */
static void warn_siblings(entry_t *entry, unsigned news)
{
    pool_t *pool = PEEK(entry->pool);
    if (news & POOL_SESSION_BROKEN)
        bag_suspect_siblings(pool, entry);
    if (news & POOL_SESSION_DEMOTED)
        bag_evict_server(pool, entry);
}

pool_status_t call_end(entry_t *entry)
{
    call_t *call = &entry->call;
    bool final = call->kind == CALL_FINAL;
    unsigned state = final ? POOL_SESSION_BROKEN : entry->driver->state(entry->session);

    lock(entry);
    if (call->stop != POOL_OK)
        state = outlast_stop(entry, state);
    pool_status_t stop = call->stop;
    unsigned before = PEEK(entry->session_state);
    POKE(entry->session_state, state | (before & POOL_SESSION_BROKEN));
    POKE(call->deadline, NEVER);
    call->stop = POOL_OK;
    call->running = false;
    call->sql = NULL;
    unlock(entry);

    unsigned news = state & ~before & (POOL_SESSION_BROKEN | POOL_SESSION_DEMOTED);
    /* Only an open connection has a host; a failed connect says nothing of the others. */
    if (news && !final && stop != POOL_DISCONNECTED && entry->host)
        warn_siblings(entry, news);
    return stop;
}

void call_attach(entry_t *entry, pool_session_t *session)
{
    lock(entry);
    entry->session = session;
    /* An eviction that came between two hosts found nothing to cut. */
    entry->call.severed = session && (entry_word(entry) & MARK_EVICTED);
    entry->call.cancelling = false;
    entry->call.exposed = false;
    POKE(entry->session_state, 0);
    unlock(entry);
}

bool call_expose(entry_t *entry, bool exposed)
{
    lock(entry);
    bool usable = !entry->call.severed;
    if (usable)
        entry->call.exposed = exposed;
    unlock(entry);
    return usable;
}

bool call_await_quiet(entry_t *entry)
{
    lock(entry);
    while (entry->call.running)
        await_progress(entry);
    bool quiet = !entry->call.exposed;
    unlock(entry);
    return quiet;
}

/* The functions below hold the pool's lock as well, so that a cancel is queued before the
 * borrower can have the entry closed. */

static bool runs_statement(const call_t *call)
{
    return call->running && (call->kind == CALL_STATEMENT || call->kind == CALL_DRAIN);
}

static void cut(pool_t *pool, entry_t *entry, pool_status_t why)
{
    call_t *call = &entry->call;
    POKE(call->deadline, NEVER);
    if (!entry->session || call->severed)
        return;
    call->severed = true;
    if (call->running && call->stop == POOL_OK)
        call->stop = why;
    entry->driver->cut(entry->session);
    /* A server does not notice that its client has gone until the statement ends. */
    if (entry->driver->cancel && (runs_statement(call) || (call->exposed && why == POOL_DISCONNECTED)))
        worker_assign(pool, entry, ERRAND_CANCEL);
    announce_progress(entry);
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
        cut(pool, entry, why);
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
void call_follow_timeout(pool_t *pool, entry_t *entry)
{
    call_t *call = &entry->call;
    lock(entry);
    if (call->running && call->kind == CALL_STATEMENT && call->stop == POOL_OK && call->pool_timeout_ms >= 0) {
        int64_t start =
            call->pool_timeout_ms > 0 ? PEEK(call->deadline) - call->pool_timeout_ms * MILLISECOND : clock_now();
        call->pool_timeout_ms = option_of(pool, OPTION_QUERY_TIMEOUT);
        watchdog_arm(entry, call->pool_timeout_ms > 0 ? clock_after(start, call->pool_timeout_ms) : NEVER);
    }
    unlock(entry);
}

void call_cut(pool_t *pool, entry_t *entry, pool_status_t why)
{
    lock(entry);
    cut(pool, entry, why);
    unlock(entry);
}

void call_cancel_done(pool_t *pool, entry_t *entry, bool delivered)
{
    lock(entry);
    if (entry->call.cancelling && !entry->call.severed) {
        if (delivered)
            extend_grace(entry);
        else
            cut(pool, entry, entry->call.stop);
    }
    entry->call.cancelling = false;
    announce_progress(entry);
    unlock(entry);
}

/* Locks the entry and its pool, unless it has none. Pools are never freed, so a stale one can be locked. */
static pool_t *lock_both(entry_t *entry)
{
    for (pool_t *pool; (pool = PEEK(entry->pool));) {
        core_lock(pool);
        lock(entry);
        if (PEEK(entry->pool) == pool)
            return pool;
        unlock(entry);
        core_unlock(pool);
    }
    return NULL;
}

static void unlock_both(pool_t *pool, entry_t *entry)
{
    unlock(entry);
    worker_dispatch(pool);
    core_unlock(pool);
}

void call_expire(entry_t *entry)
{
    pool_t *pool = lock_both(entry);
    if (!pool)
        return;
    if (PEEK(entry->call.deadline) <= clock_now()) {
        if (runs_statement(&entry->call) && entry->call.stop == POOL_OK)
            stop_gently(pool, entry, POOL_TIMEOUT);
        else
            cut(pool, entry, POOL_TIMEOUT);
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
        POKE(conn.entry->cancels, PEEK(conn.entry->cancels) + 1);
        if (runs_statement(&conn.entry->call) && conn.entry->call.stop == POOL_OK)
            stop_gently(pool, conn.entry, POOL_CANCELLED);
    }
    unlock_both(pool, conn.entry);
    return live ? POOL_OK : loan_fail_ended();
}
