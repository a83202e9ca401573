/* The rarer ways in and out of a driver call. */
#include "pool/driver_call.h"

#include "base/thread.h"
#include "pool/bag.h"

/* The rest of a stream is read and dropped for this long; then the server is told to stop sending. */
#define DRAIN_TIME (20 * MILLISECOND)

/* `progress` is relaxed: the entry's lock orders what it announces. */
static void await_progress(entry_t *entry)
{
    unsigned seen = PEEK(entry->call.progress);
    unlock_entry(entry);
    futex_wait(&entry->call.progress, seen, NEVER);
    lock_entry(entry);
}

void call_announce_progress(entry_t *entry)
{
    POKE(entry->call.progress, PEEK(entry->call.progress) + 1);
    futex_wake(&entry->call.progress);
}

bool call_begin_drain(entry_t *entry, int64_t deadline, const char *sql)
{
    lock_entry(entry);
    entry->call.last_moment = deadline;
    return call_enter(entry, CALL_DRAIN, earlier(deadline, clock_now() + DRAIN_TIME), sql);
}

/* The deadline stays armed meanwhile, so a cancel that hangs ends in a cut. */
static unsigned outlast_stop(entry_t *entry, unsigned state)
{
    driver_call_t *call = &entry->call;
    while (call->cancelling && !call->cut)
        await_progress(entry);
    if (!call->cut && !(state & POOL_SESSION_BROKEN) && entry->driver->recover) {
        unlock_entry(entry);
        pool_error_t ignored;
        bool recovered = entry->driver->recover(entry->session, &ignored) == POOL_OK;
        state = entry->driver->state(entry->session) | (recovered ? 0 : POOL_SESSION_BROKEN);
        lock_entry(entry);
    }
    call_announce_progress(entry);
    return call->cut ? state | POOL_SESSION_BROKEN : state;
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

pool_status_t call_end_in_trouble(entry_t *entry, unsigned state)
{
    driver_call_t *call = &entry->call;
    bool final = call->kind == CALL_FINAL;
    if (call->stop != POOL_OK)
        state = outlast_stop(entry, state);
    pool_status_t stop = call->stop;
    call->stop = POOL_OK;
    unsigned news = state & ~PEEK(entry->session_state) & SESSION_UNUSABLE;
    call_leave(entry, state);

    /* Only an open connection has a host; a failed connect says nothing of the others. */
    if (news && !final && stop != POOL_DISCONNECTED && entry->host)
        warn_siblings(entry, news);
    return stop;
}

void call_attach(entry_t *entry, pool_session_t *session)
{
    lock_entry(entry);
    entry->session = session;
    /* An eviction that came between two hosts found nothing to cut. */
    entry->call.cut = session && (entry_word(entry) & MARK_EVICTED);
    entry->call.cancelling = false;
    entry->call.exposed = false;
    POKE(entry->session_state, 0);
    unlock_entry(entry);
}

bool call_expose(entry_t *entry, bool exposed)
{
    lock_entry(entry);
    bool usable = !entry->call.cut;
    if (usable)
        entry->call.exposed = exposed;
    unlock_entry(entry);
    return usable;
}

bool call_await_quiet(entry_t *entry)
{
    lock_entry(entry);
    while (entry->call.running)
        await_progress(entry);
    bool quiet = !entry->call.exposed;
    unlock_entry(entry);
    return quiet;
}
