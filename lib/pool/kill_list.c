/* Sends KILLs in batches, and tries again until the server has let a cut session go. */
#include "pool/kill_list.h"

#include "pool/bag.h"
#include "pool/cancel.h"
#include "pool/driver_call.h"
#include "pool/housekeeper.h"
#include "pool/session.h"
#include "pool/worker.h"

#define FIRST_PAUSE (5 * MILLISECOND)
#define LONGEST_PAUSE SECOND
/* A server that has taken no KILL for this long is given up. */
#define PATIENCE (300 * SECOND)

/* Lives on its worker's stack. */
struct cancel_batch {
    cancel_batch_t *next;
    size_t count;
    entry_t *entries[MOST_CANCELS_AT_ONCE];
    pool_cancel_result_t results[MOST_CANCELS_AT_ONCE];
    bool was_cut[MOST_CANCELS_AT_ONCE];
};

static bool can_share_batch(const entry_t *a, const entry_t *b)
{
    return a == b || (a->driver->cancel_all && on_same_server(a, b) &&
                      !settings_differ(a->settings, b->settings, OPTION_USERNAME));
}

/* A closed pool has no housekeeper to wait for it, so each gets its last try at once. */
NEEDS(pool_lock) static int64_t due_time(const pool_t *pool, const entry_t *entry)
{
    for (const cancel_batch_t *batch = pool->run.cancels.under_way; batch; batch = batch->next)
        if (can_share_batch(batch->entries[0], entry))
            return NEVER;
    return pool->given_up ? 0 : entry->cancel.due;
}

NEEDS(pool_lock) static void plan(pool_t *pool)
{
    pool->run.cancels.due = NEVER;
    for (const entry_t *entry = pool->run.cancels.first; entry; entry = entry->cancel.next)
        pool->run.cancels.due = earlier(pool->run.cancels.due, due_time(pool, entry));
}

/* Whether a cut session takes up room on a server that its replacement would go to. */
NEEDS(pool_lock) static bool is_in_the_way(const pool_t *pool, const entry_t *entry)
{
    if (!entry->driver->cancel_all || entry->settings->endpoint != pool->settings->endpoint)
        return false;
    for (const entry_t *other = pool->run.cancels.first; other; other = other->cancel.next)
        if (other->cancel.unreachable && on_same_server(other, entry))
            return false;
    return true;
}

void kill_list_add(pool_t *pool, entry_t *entry)
{
    entry->call.cancel_wanted = true;
    if (!entry->cancel.listed) {
        entry->cancel = (cancel_t){.next = pool->run.cancels.first, .listed = true};
        pool->run.cancels.first = entry;
    }
    entry->cancel.keeps_place = entry->call.cut && is_in_the_way(pool, entry);
    entry->cancel.since = clock_now();
    entry->cancel.due = entry->cancel.pause = 0;
    if (due_time(pool, entry) == 0)
        pool->run.cancels.due = 0;
}

bool kill_list_is_due(pool_t *pool)
{
    if (!pool->run.cancels.first || pool->run.cancels.due == NEVER)
        return false;
    if (pool->given_up || pool->run.cancels.due <= clock_now())
        return true;
    housekeeper_by(pool, pool->run.cancels.due);
    return false;
}

NEEDS(pool_lock) static void free_place(pool_t *pool, entry_t *entry)
{
    if (entry->cancel.keeps_place && entry->phase == PHASE_CLOSING)
        bag_free_place(pool, entry);
    entry->cancel.keeps_place = false;
}

void kill_list_free_places(pool_t *pool)
{
    for (entry_t *entry = pool->run.cancels.first; entry; entry = entry->cancel.next)
        free_place(pool, entry);
}

NEEDS(pool_lock) static void remove_finished(pool_t *pool)
{
    for (entry_t **link = &pool->run.cancels.first, *entry; (entry = *link);) {
        lock_entry(entry);
        bool finished = !entry->call.cancel_wanted && !entry->call.cancel_under_way;
        unlock_entry(entry);
        if (!finished) {
            link = &entry->cancel.next;
            continue;
        }
        *link = entry->cancel.next;
        free_place(pool, entry);
        if (entry->cancel.close_after)
            worker_assign(pool, entry, ERRAND_CLOSE);
        entry->cancel = (cancel_t){0};
    }
}

/* Those that are not due yet come along, since the connection is what costs. */
NEEDS(pool_lock) static void gather(pool_t *pool, cancel_batch_t *batch)
{
    int64_t now = clock_now();
    entry_t *first = pool->run.cancels.first;
    while (first && due_time(pool, first) > now)
        first = first->cancel.next;
    for (entry_t *entry = first; entry && batch->count < MOST_CANCELS_AT_ONCE; entry = entry->cancel.next) {
        if (!can_share_batch(first, entry))
            continue;
        lock_entry(entry);
        if (entry->call.cancel_wanted) {
            entry->call.cancel_under_way = true;
            /* The time that it waited behind another batch says nothing about its session. */
            if (entry->cancel.pause == 0)
                cancel_extend_grace(entry);
            batch->was_cut[batch->count] = entry->call.cut;
            batch->results[batch->count] = POOL_CANCEL_UNSENT;
            batch->entries[batch->count++] = entry;
        }
        unlock_entry(entry);
    }
}

NEEDS(entry_lock) NEEDS(pool_lock) static void try_later(pool_t *pool, entry_t *entry)
{
    int64_t now = clock_now();
    entry->cancel.pause = earlier(later(FIRST_PAUSE, 2 * entry->cancel.pause), LONGEST_PAUSE);
    entry->cancel.due = now + entry->cancel.pause;
    entry->call.cancel_wanted = entry->driver->cancel_all && !pool->given_up && now - entry->cancel.since < PATIENCE;
}

NEEDS(entry_lock)
NEEDS(pool_lock) static void conclude_gentle(pool_t *pool, entry_t *entry, pool_cancel_result_t result, bool reached)
{
    bool stopping = call_is_being_stopped(&entry->call);
    entry->call.cancel_wanted = false;
    if (result == POOL_CANCEL_SENT || result == POOL_CANCEL_GONE)
        cancel_extend_grace(entry);
    else if (result == POOL_CANCEL_UNSENT && reached && stopping)
        try_later(pool, entry);
    /* A KILL that got no answer may yet arrive, so its session is spoiled even if the statement has ended. */
    else if (stopping || !reached)
        cancel_give_up(pool, entry);
}

NEEDS(entry_lock) NEEDS(pool_lock) static void conclude_cut(pool_t *pool, entry_t *entry, pool_cancel_result_t result)
{
    if (result == POOL_CANCEL_SENT)
        entry->cancel.since = clock_now();
    try_later(pool, entry);
    if (result == POOL_CANCEL_GONE)
        entry->call.cancel_wanted = false;
    /* An account that the pool has left may be locked for good, and must not keep the new one out. */
    if (result == POOL_CANCEL_UNSENT && settings_differ(entry->settings, pool->settings, OPTION_USERNAME))
        free_place(pool, entry);
}

/* `reached` says that the server answered, if only to refuse the connection. A session that was cut while its
 * gentle stop was under way is due again already. */
NEEDS(entry_lock)
NEEDS(pool_lock) static void conclude(pool_t *pool, const cancel_batch_t *batch, size_t i, bool reached)
{
    entry_t *entry = batch->entries[i];
    entry->call.cancel_under_way = false;
    if (!entry->call.cut)
        conclude_gentle(pool, entry, batch->results[i], reached);
    else if (batch->was_cut[i])
        conclude_cut(pool, entry, batch->results[i]);
    if (batch->results[i] == POOL_CANCEL_IMPOSSIBLE)
        entry->call.cancel_wanted = false;
    call_announce_progress(entry);
}

/* What one batch finds holds for all that server's sessions, or a failover would wait for each batch in turn. */
NEEDS(pool_lock) static void note_reach(pool_t *pool, const entry_t *tried, bool reached)
{
    for (entry_t *entry = pool->run.cancels.first; entry; entry = entry->cancel.next) {
        if (!on_same_server(entry, tried))
            continue;
        entry->cancel.unreachable = !reached;
        if (!reached)
            free_place(pool, entry);
    }
    if (!reached)
        session_shun_host(tried);
}

NEEDS(pool_lock) static void send(pool_t *pool, cancel_batch_t *batch)
{
    batch->next = pool->run.cancels.under_way;
    pool->run.cancels.under_way = batch;
    plan(pool);
    worker_dispatch(pool);
    unlock_pool(pool);
    pool_status_t status = session_cancel(batch->entries, batch->results, batch->count);
    lock_pool(pool);

    bool reached = status == POOL_BUSY || status == POOL_OK;
    for (size_t i = 0; i < batch->count; i++) {
        lock_entry(batch->entries[i]);
        conclude(pool, batch, i, reached);
        unlock_entry(batch->entries[i]);
    }
    note_reach(pool, batch->entries[0], reached);
    cancel_batch_t **link = &pool->run.cancels.under_way;
    while (*link != batch)
        link = &(*link)->next;
    *link = batch->next;
}

void kill_list_run(pool_t *pool)
{
    cancel_batch_t batch;
    batch.count = 0;
    gather(pool, &batch);
    if (batch.count > 0)
        send(pool, &batch);
    remove_finished(pool);
    plan(pool);
}
