/* Counts and timings. */
#include "pool/stats.h"

#include <inttypes.h>
#include <stdio.h>

/* The loans of a larger pool are counted at most once a clock tick. */
enum { QUICK_TO_COUNT = 64 };

pool_stats_t stats_count(const pool_t *pool)
{
    pool_stats_t stats = pool->run.counters;
    FOR_EACH_ENTRY (entry, pool) {
        stats.acquired += entry_loans(entry);
        stats.active += entry->phase == PHASE_OPEN && (entry_word(entry) & STATE_MASK) == STATE_IN_USE;
    }
    stats.total = pool->run.open;
    stats.idle = stats.total - stats.active;
    stats.waiting = waiter_count(pool);
    return stats;
}

void stats_count_instants(const pool_t *pool, uint64_t instants[TIMING_COUNT])
{
    FOR_EACH_ENTRY (entry, pool) {
        instants[TIMING_WAIT] += PEEK(entry->instant_loans);
        instants[TIMING_HOLD] += PEEK(entry->instant_returns);
    }
}

NEEDS(pool_lock) static counts_t own_counts(const pool_t *pool, const pool_stats_t *stats)
{
    return (counts_t){{
        [COUNT_LOANS] = stats->acquired,
        [COUNT_REFUSALS] = stats->timeouts + stats->rejected,
        [COUNT_WAIT_US] = (uint64_t)PEEK(pool->timings[TIMING_WAIT].sum_us),
        [COUNT_CONNECT_US] = (uint64_t)PEEK(pool->timings[TIMING_CONNECT].sum_us),
        [COUNT_CONNECT_FAILURES] = stats->connect_failures,
        [COUNT_NESTED_WAITS] = pool->run.queue.nested_waits,
        [COUNT_RESETS] = PEEK(pool->resets),
        [COUNT_RESUMPTIONS] = pool->run.resumptions,
    }};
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
    pool_stats_t stats = stats_count(pool);
    counts_t counts = own_counts(pool, &stats);
    if (pool->usage)
        usage_start_period(pool->usage, &counts, (size_t)stats.active, now);
}

void stats_keep_time(pool_t *pool, int64_t now)
{
    if (now < PEEK(pool->period_ends) || !try_lock_pool(pool))
        return;
    stats_keep_time_locked(pool, now);
    unlock_pool(pool);
}

void stats_seek_peak(pool_t *pool, int64_t coarse_now, bool thorough)
{
    usage_t *usage = pool->usage;
    size_t entries = PEEK(pool->entry_count), maximum = size_option(pool, OPTION_MAXIMUM_POOL_SIZE);
    if (!usage || PEEK(usage->peak) >= (entries < maximum ? entries : maximum))
        return;
    if (!thorough || entries > QUICK_TO_COUNT) {
        if (PEEK(usage->peak_sought_at) == coarse_now)
            return;
        POKE(usage->peak_sought_at, coarse_now);
    }
    size_t active = 0;
    FOR_EACH_ENTRY (entry, pool)
        active += (entry_word(entry) & STATE_MASK) == STATE_IN_USE;
    /* An aborted loan is still in use, but no longer one of the pool's. */
    usage_note_active(usage, active < maximum ? active : maximum);
}

void stats_report_usage(pool_t *pool, int64_t now, usage_report_t *report)
{
    pool_stats_t stats = stats_count(pool);
    counts_t counts = own_counts(pool, &stats);
    *report = (usage_report_t){.ever = counts, .recent_since = now, .peak_active = (size_t)stats.active};
    if (!pool->usage)
        return;
    usage_note_active(pool->usage, (size_t)stats.active);
    usage_report(pool->usage, &counts, now, report);
}

census_t stats_census(const pool_t *pool)
{
    census_t census = {.taken_at = clock_now(), .oldest_lent_at = NEVER};
    FOR_EACH_ENTRY (entry, pool) {
        int64_t ping_since = entry->phase == PHASE_OPEN ? PEEK(entry->ping_since) : 0;
        if (ping_since) {
            census.pings++;
            census.longest_ping = later(census.longest_ping, clock_coarse() - ping_since);
        }
        if (entry->phase != PHASE_OPEN || (entry_word(entry) & STATE_MASK) != STATE_IN_USE)
            continue;
        census.active++;
        /* Acquired, for the site. */
        int64_t lent_at = atomic_load_explicit(&entry->lent_at, memory_order_acquire);
        if (lent_at < census.oldest_lent_at) {
            census.oldest_lent_at = lent_at;
            census.oldest_number = entry->number;
            census.oldest_site = PEEK(entry->site);
        }
    }
    return census;
}

const char *census_name_oldest(const census_t *census, const char *lead_in, char text[CENSUS_TEXT_SIZE])
{
    if (census->oldest_number == 0)
        return "";
    snprintf(text, CENSUS_TEXT_SIZE, "; %s is connection %" PRIu64 ", borrowed %" PRId64 " ms ago at %s", lead_in,
             census->oldest_number, later(0, clock_coarse() - census->oldest_lent_at) / MILLISECOND,
             census->oldest_site ? census->oldest_site : "an unknown place");
    return text;
}
