/* pool_acquire(): from the thread's own connection, through the scan and the queue, to a checked loan. */
#include "pool/borrow.h"
#include "base/thread.h"
#include "pool/bag.h"
#include "pool/housekeeper.h"
#include "pool/loan.h"
#include "pool/queue.h"
#include "pool/registry.h"
#include "pool/session.h"
#include "pool/stats.h"

#include <unistd.h>

#undef pool_acquire
#undef pool_acquire_within

/* A ping may run this far past the deadline, or a borrow with little time would cut healthy connections. */
#define SHORTEST_VALIDATION (30 * MILLISECOND)

enum { OVERTAKES_PER_LOOK = 16 };

/* The entry that this thread last had from each pool. Pools share a slot only if there are more
 * than HINTS of them. A hint pins nothing, and may be any pool's by now. */
static THREAD_LOCAL entry_t *hints[HINTS];
static THREAD_LOCAL pid_t thread_id; /* known once there is a hint */

void borrow_forget_thread(void)
{
    thread_id = 0;
    for (size_t i = 0; i < HINTS; i++)
        hints[i] = NULL;
}

/* The word is read first: if it has not changed by the CAS, neither has the entry's pool. */
static inline uint64_t claim_hint(pool_t *pool, entry_t *hint)
{
    if (!hint)
        return 0;
    uint64_t word = entry_word(hint);
    return PEEK(hint->pool) == pool ? entry_claim(hint, word, STATE_IN_USE) : 0;
}

static inline bool recently_checked(const pool_t *pool, const entry_t *entry, int64_t now)
{
    return now - PEEK(entry->checked_at) < PEEK(pool->recheck_after);
}

static inline void stamp(entry_t *entry, const char *site, int64_t now)
{
    POKE(entry->site, site);
    POKE(entry->thread, thread_id);
    /* Released: whoever sees the time sees who borrowed. */
    atomic_store_explicit(&entry->lent_at, now, memory_order_release);
}

static inline bool head_is_overdue(const pool_t *pool, int64_t now)
{
    return now - PEEK(pool->head_since) >= OVERTAKING_TIME;
}

/* The precise clock costs more than a whole loan, so a run of quick loans on one entry consults it
 * only now and then. In between, the coarse clock catches a head that is overdue by a tick. */
static inline bool may_overtake(const pool_t *pool, entry_t *entry, int64_t coarse_now)
{
    if (head_is_overdue(pool, coarse_now))
        return false;
    int64_t head_since = PEEK(pool->head_since);
    if (entry->overtaken == head_since && PEEK(entry->instant_loans) % OVERTAKES_PER_LOOK != 0)
        return true;
    bool allowed = !head_is_overdue(pool, clock_now());
    entry->overtaken = allowed ? head_since : 0;
    return allowed;
}

static inline bool gate_admits(const pool_t *pool, entry_t *entry, int64_t coarse_now)
{
    unsigned gate = atomic_load(&pool->gate);
    return gate == 0 ||
           (!(gate & (GATE_SHUT | GATE_WATCHED)) && (!(gate & GATE_QUEUED) || may_overtake(pool, entry, coarse_now)));
}

static entry_t *take_without_lock(pool_t *pool)
{
    /* Relaxed: admit() reads the gate again after the CAS. */
    unsigned gate = PEEK(pool->gate);
    if ((gate & GATE_SHUT) || ((gate & GATE_QUEUED) && head_is_overdue(pool, clock_now())))
        return NULL;
    entry_t *hint = hints[pool->hint_slot];
    return claim_hint(pool, hint) ? hint : bag_scan(pool, STATE_IN_USE);
}

/* The borrower's half of the handshake in entry.h, for an entry that was taken with no lock. */
static bool admit(pool_t *pool, entry_t *entry)
{
    unsigned gate = atomic_load(&pool->gate);
    if ((gate & GATE_SHUT) || ((gate & GATE_QUEUED) && !may_overtake(pool, entry, clock_coarse()))) {
        bag_give_back(pool, entry);
        return false;
    }
    if (gate & GATE_WATCHED) {
        lock_pool(pool);
        housekeeper_note_traffic(pool);
        unlock_pool(pool);
    }
    return true;
}

static void start_waiting(request_t *request)
{
    if (request->since == 0)
        request->since = clock_now();
}

static bool is_healthy(pool_t *pool, entry_t *entry, request_t *request)
{
    int64_t now = clock_coarse();
    if (recently_checked(pool, entry, now))
        return true;
    stats_keep_time(pool, now);
    /* See bag_suspect_siblings() for the order of these two. */
    atomic_store(&entry->checked_at, now);
    bool suspect = atomic_exchange(&entry->suspect, false);

    if (!session_is_alive(entry))
        return false;
    int64_t window = option_of(pool, OPTION_ALIVE_BYPASS_WINDOW) * MILLISECOND;
    if (!suspect && window > 0 && now - entry_quiet_since(entry) <= window)
        return true;
    start_waiting(request);
    int64_t deadline = request_deadline(pool, request);
    return session_validate(entry, later(deadline, earlier(deadline, clock_now()) + SHORTEST_VALIDATION));
}

static void lend(pool_t *pool, entry_t *entry, const request_t *request, const char *site)
{
    if (request->since == 0)
        POKE(entry->instant_loans, PEEK(entry->instant_loans) + 1);
    else {
        POKE(entry->timed_loans, PEEK(entry->timed_loans) + 1);
        timing_record(&pool->timings[TIMING_WAIT], clock_now() - request->since);
    }
    if (thread_id == 0)
        thread_id = gettid();
    hints[pool->hint_slot] = entry;
    stamp(entry, site, clock_coarse());
}

/* Makes *entry one that is in use and has passed the gate. It may be one already, but for the gate. */
static pool_status_t obtain(pool_t *pool, request_t *request, entry_t **entry)
{
    if (!*entry)
        *entry = take_without_lock(pool);
    if (*entry && admit(pool, *entry))
        return POOL_OK;
    start_waiting(request);
    return queue_wait(pool, request, entry);
}

static bool try_to_lend(pool_t *pool, entry_t *entry, request_t *request, pool_conn_t *conn, const char *site)
{
    bool healthy = !(entry_word(entry) & MARK_EVICTED) && is_healthy(pool, entry, request);
    uint64_t word = entry_word(entry);
    if (!healthy || (word & MARK_EVICTED))
        return false;
    lend(pool, entry, request, site);
    *conn = (pool_conn_t){entry, serial_of(word)};
    return true;
}

/* Between two entries the borrower holds the pool, which may be closed during a long validation. */
static pool_status_t replace(pool_t *pool, request_t *request, entry_t **entry)
{
    start_waiting(request);
    hold_pool(pool);
    bag_lock_and_retire(pool, *entry, CLOSE_DEAD);
    *entry = NULL;
    bool late = clock_now() >= later(request_deadline(pool, request), request->since + SHORTEST_VALIDATION);
    pool_status_t status = late ? queue_give_up(pool, request) : obtain(pool, request, entry);
    drop_pool(pool);
    return status;
}

/* `entry` is one that the fast path took but could not lend as it was, or NULL. */
__attribute__((noinline)) static pool_status_t borrow(pool_t *pool, int64_t timeout_ms, pool_conn_t *conn,
                                                      const char *site, entry_t *entry)
{
    if (conn)
        *conn = (pool_conn_t)POOL_CONN_INIT;
    if (!pool || !conn)
        return fail(POOL_MISUSE, "pool_acquire: pool or conn is NULL");
    if (timeout_ms < POOL_DEFAULT_TIMEOUT)
        return fail(POOL_MISUSE, "pool_acquire: the timeout is negative");

    request_t request = {.timeout_ms = timeout_ms};
    pool_status_t status = obtain(pool, &request, &entry);
    while (status == POOL_OK && !try_to_lend(pool, entry, &request, conn, site))
        status = replace(pool, &request, &entry);
    return status;
}

pool_status_t pool_acquire_at(pool_t *pool, int64_t timeout_ms, pool_conn_t *conn, const char *site)
{
    if (!pool || !conn || timeout_ms < POOL_DEFAULT_TIMEOUT || (PEEK(pool->gate) & GATE_SHUT))
        return borrow(pool, timeout_ms, conn, site, NULL);
    entry_t *entry = hints[pool->hint_slot];
    uint64_t serial = claim_hint(pool, entry);
    if (!serial)
        return borrow(pool, timeout_ms, conn, site, NULL);
    int64_t now = clock_coarse();
    /* The gate may have shut and opened again since the first look, which leaves only a mark on the word. */
    if (!gate_admits(pool, entry, now) || PEEK(entry->word) != serial || !recently_checked(pool, entry, now))
        return borrow(pool, timeout_ms, conn, site, entry);

    POKE(entry->instant_loans, PEEK(entry->instant_loans) + 1);
    stamp(entry, site, now);
    *conn = (pool_conn_t){entry, serial};
    return POOL_OK;
}

pool_status_t pool_acquire(pool_t *pool, pool_conn_t *conn)
{
    return pool_acquire_at(pool, POOL_DEFAULT_TIMEOUT, conn, NULL);
}

pool_status_t pool_acquire_within(pool_t *pool, int64_t timeout_ms, pool_conn_t *conn)
{
    return pool_acquire_at(pool, timeout_ms, conn, NULL);
}
