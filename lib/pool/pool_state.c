/* A pool's lock and gate. */
#include "pool/pool_state.h"

#include "base/log.h"
#include "base/thread.h"
#include "pool/registry.h"

#include <stdlib.h>

#define LOCK_RETRY (4 * MILLISECOND)

/* A mutex wakes its sleepers one by one, each after the last has had a processor. On a busy machine a
 * line of hundreds would outlast their deadlines while the lock lay free, so each also looks by itself.
 * A jump of the wall clock moves only that look. */
void lock_pool(pool_t *pool)
{
    for (int failure = pthread_mutex_trylock(&pool->lock); failure;) {
        int64_t until = clock_read(CLOCK_REALTIME) + LOCK_RETRY;
        failure = pthread_mutex_timedlock(&pool->lock, &(struct timespec){until / SECOND, until % SECOND});
    }
}

static void wake_all(const wake_list_t *list)
{
    for (size_t i = 0; i < list->count; i++)
        futex_wake(list->futexes[i]);
}

static void unlock_and_wake(pool_t *pool)
{
    wake_list_t wakes = pool->wakes;
    pool->wakes.count = 0;
    pool->wakes.earlier = NULL;
    pthread_mutex_unlock(&pool->lock);

    wake_all(&wakes);
    for (wake_list_t *full; (full = wakes.earlier); free(full)) {
        wake_all(full);
        wakes.earlier = full->earlier;
    }
}

void unlock_pool(pool_t *pool)
{
    log_line_t *lines = pool->lines;
    pool->lines = NULL;
    if (pool->wakes.count > 0)
        unlock_and_wake(pool);
    else
        pthread_mutex_unlock(&pool->lock);
    if (lines)
        log_flush(lines);
}

void wake_after_unlock(pool_t *pool, atomic_uint *futex)
{
    wake_list_t *wakes = &pool->wakes, *full;
    if (wakes->count == DEFERRED_WAKES && (full = malloc(sizeof *full))) {
        *full = *wakes;
        *wakes = (wake_list_t){.earlier = full};
    }
    if (wakes->count < DEFERRED_WAKES)
        wakes->futexes[wakes->count++] = futex;
    else
        futex_wake(futex);
}

/* `changed` is relaxed throughout: the lock orders what it announces. */
void await_change(pool_t *pool, int64_t deadline)
{
    unsigned seen = PEEK(pool->changed);
    pool->awaiting++;
    unlock_pool(pool);
    futex_wait(&pool->changed, seen, deadline);
    lock_pool(pool);
    pool->awaiting--;
}

void announce_change(pool_t *pool)
{
    if (pool->awaiting == 0)
        return;
    POKE(pool->changed, PEEK(pool->changed) + 1);
    wake_after_unlock(pool, &pool->changed);
}

void update_gate(pool_t *pool)
{
    bool too_big = pool->open > size_option(pool, OPTION_MAXIMUM_POOL_SIZE);
    bool unserved = pool->queue.first && !pool->queue.roused && !is_paused(pool);
    unsigned gate = 0;
    if (pool->closed || is_paused(pool) || too_big)
        gate |= GATE_SHUT;
    if (pool->queue.first)
        gate |= GATE_QUEUED;
    if (unserved || too_big || pool->drains > 0)
        gate |= GATE_WANTED;
    if (pool->housekeeper.watching)
        gate |= GATE_WATCHED;
    /* Sequentially consistent: this is steering's half of the handshake in entry.h. */
    if (gate != PEEK(pool->gate))
        atomic_store(&pool->gate, gate);
}

void hold_pool(pool_t *pool)
{
    /* Relaxed: the caller already keeps the pool alive. */
    atomic_fetch_add_explicit(&pool->references, 1, memory_order_relaxed);
}

void drop_pool(pool_t *pool)
{
    /* Acquire and release: every user's accesses come before the recycling. */
    if (atomic_fetch_sub_explicit(&pool->references, 1, memory_order_acq_rel) == 1)
        registry_recycle(pool);
}

pool_status_t fail_pool_closed(const pool_t *pool)
{
    return fail(POOL_CLOSED, "pool \"%s\" is closed", pool->name);
}
