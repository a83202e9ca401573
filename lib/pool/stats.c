/* Counts and timings. */
#include "pool/stats.h"

pool_stats_t stats_count(const pool_t *pool)
{
    pool_stats_t stats = pool->run.counters;
    FOR_EACH_ENTRY (entry, pool) {
        stats.acquired += entry_loans(entry);
        stats.active += entry->phase == PHASE_OPEN && (entry_word(entry) & STATE_MASK) == STATE_IN_USE;
    }
    stats.total = pool->run.open;
    stats.idle = stats.total - stats.active;
    stats.waiting = pool->run.queue.length;
    return stats;
}

void stats_count_instants(const pool_t *pool, uint64_t instants[TIMING_COUNT])
{
    FOR_EACH_ENTRY (entry, pool) {
        instants[TIMING_WAIT] += PEEK(entry->instant_loans);
        instants[TIMING_HOLD] += PEEK(entry->instant_returns);
    }
}

void stats_keep_time_locked(pool_t *pool, int64_t now)
{
    if (now < PEEK(pool->period_ends))
        return;
    POKE(pool->period_ends, now + TIMING_PERIOD_LENGTH);
    uint64_t instants[TIMING_COUNT] = {0};
    stats_count_instants(pool, instants);
    for (timing_id_t id = 0; id < TIMING_COUNT; id++)
        timing_start_period(&pool->timings[id], instants[id], now);
}

void stats_keep_time(pool_t *pool, int64_t now)
{
    if (now < PEEK(pool->period_ends) || !try_lock_pool(pool))
        return;
    stats_keep_time_locked(pool, now);
    unlock_pool(pool);
}
