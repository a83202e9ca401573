/* Brackets every driver call on a session, so that other threads can stop just that call; see stop.h.
 * A short query has several, so the usual way in and out is inline. */
#ifndef LIBPOOL_DRIVER_CALL_H
#define LIBPOOL_DRIVER_CALL_H

#include "pool/loan.h"
#include "pool/watchdog.h"

#define SESSION_UNUSABLE (POOL_SESSION_BROKEN | POOL_SESSION_DEMOTED)

TAKES(entry_lock) UNCHECKED_LOCKING static inline void lock_entry(entry_t *entry)
{
    brief_lock_take(&entry->call.lock);
}

RELEASES(entry_lock) UNCHECKED_LOCKING static inline void unlock_entry(entry_t *entry)
{
    brief_lock_drop(&entry->call.lock);
}

/* With the entry's lock: a stopped call's owner, or a worker, may be able to go on. */
void call_announce_progress(entry_t *entry);

/* These three are the insides of what follows them. Each needs the entry's lock, and releases it. */
__attribute__((cold)) pool_status_t call_end_in_trouble(entry_t *entry, unsigned state);

static inline bool call_enter(entry_t *entry, call_kind_t kind, int64_t deadline, const char *sql)
{
    driver_call_t *call = &entry->call;
    bool allowed = !call->cut || kind == CALL_FINAL;
    if (allowed) {
        call->running = true;
        call->kind = kind;
        call->sql = sql;
        if (deadline != NEVER)
            watchdog_arm(entry, deadline);
    } else
        POKE(entry->session_state, PEEK(entry->session_state) | POOL_SESSION_BROKEN);
    unlock_entry(entry);
    return allowed;
}

static inline void call_leave(entry_t *entry, unsigned state)
{
    POKE(entry->session_state, state | (PEEK(entry->session_state) & POOL_SESSION_BROKEN));
    POKE(entry->call.deadline, NEVER);
    entry->call.running = false;
    entry->call.sql = NULL;
    unlock_entry(entry);
}

/* False, and no call may follow, if the session was cut. `sql` is for operators, and may be NULL. */
static inline bool call_begin(entry_t *entry, call_kind_t kind, int64_t deadline, const char *sql)
{
    lock_entry(entry);
    return call_enter(entry, kind, deadline, sql);
}

/* The same for CALL_DRAIN. */
bool call_begin_drain(entry_t *entry, int64_t deadline, const char *sql);

/* The same for CALL_STATEMENT, whose deadline follows from the loan's timeout or the pool's. */
static inline bool call_begin_statement(entry_t *entry, const char *sql)
{
    lock_entry(entry);
    /* Read under the lock, so that a change is either seen here or brought by cancel_follow_timeout(). */
    int64_t limit_ms = loan_timeout_ms(entry);
    entry->call.pool_timeout_ms = entry->loan.own_timeout ? -1 : limit_ms;
    return call_enter(entry, CALL_STATEMENT, limit_ms > 0 ? clock_after(clock_now(), limit_ms) : NEVER, sql);
}

/* Refreshes entry->session_state. Returns why the call was stopped, or POOL_OK if it was not. */
static inline pool_status_t call_end(entry_t *entry)
{
    unsigned state = entry->call.kind == CALL_FINAL ? POOL_SESSION_BROKEN : entry->driver->state(entry->session);
    lock_entry(entry);
    if (entry->call.stop != POOL_OK || (state & SESSION_UNUSABLE))
        return call_end_in_trouble(entry, state);
    call_leave(entry, state);
    return POOL_OK;
}

static inline int64_t call_upkeep_deadline(const pool_t *pool)
{
    return clock_after(clock_now(), option_of(pool, OPTION_VALIDATION_TIMEOUT));
}

/* Gives the entry a session, or with NULL takes it away. The caller frees the old one afterwards. */
void call_attach(entry_t *entry, pool_session_t *session);
/* Notes whether the program may be using the native handle. False if the session was cut. */
bool call_expose(entry_t *entry, bool exposed);
/* For a worker: waits for any call on a cut session to end. False if native calls may go on. */
bool call_await_quiet(entry_t *entry);

#endif
