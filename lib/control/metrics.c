/* Reading a pool's counts and timings. */
#include "control/control.h"
#include "pool/sharing.h"
#include "pool/stats.h"

#include <stdio.h>
#include <string.h>

pool_status_t pool_stats(pool_t *pool, pool_stats_t *stats, size_t stats_size)
{
    if (!pool || !stats)
        return fail(POOL_MISUSE, "pool_stats: pool or stats is NULL");
    lock_pool(pool);
    pool_stats_t counted = stats_count(pool);
    unlock_pool(pool);
    memset(stats, 0, stats_size);
    memcpy(stats, &counted, stats_size < sizeof counted ? stats_size : sizeof counted);
    return POOL_OK;
}

static int64_t wait_of(const waiter_t *waiter, int64_t now)
{
    return waiter ? now - waiter->since : 0;
}

NEEDS(pool_lock) static void read_usage(pool_t *pool, int64_t now, metrics_t *metrics)
{
    usage_report_t usage;
    stats_report_usage(pool, now, &usage);
    metrics->statements = counts_of_statements(&usage.ever);
    memcpy(metrics->statement_errors, &usage.ever.of[COUNT_STATEMENTS], sizeof metrics->statement_errors);
    metrics->statement_errors[POOL_OK] = 0;
    metrics->statement_time = usage.statement_time;
    metrics->cache_misses = usage.ever.of[COUNT_CACHE_MISSES];
    metrics->resets = usage.ever.of[COUNT_RESETS];
    metrics->peak_active = usage.peak_active;
}

void control_metrics(pool_t *pool, metrics_t *metrics)
{
    lock_pool(pool);
    int64_t now = clock_now();
    metrics->stats = stats_count(pool);
    metrics->suspended = is_paused(pool);
    metrics->maximum_pool_size = size_option(pool, OPTION_MAXIMUM_POOL_SIZE);
    metrics->minimum_idle = size_option(pool, OPTION_MINIMUM_IDLE);
    metrics->oldest_wait =
        later(wait_of(pool->run.queue.borrowers.first, now), wait_of(pool->run.queue.writers.first, now));
    memcpy(metrics->closed_by, pool->run.closed_by, sizeof metrics->closed_by);
    snprintf(metrics->last_error, sizeof metrics->last_error, "%s", pool->run.connects.failure.message);

    stats_keep_time_locked(pool, now);
    uint64_t instants[TIMING_COUNT] = {0};
    stats_count_instants(pool, instants);
    for (timing_id_t id = 0; id < TIMING_COUNT; id++)
        timing_report(&pool->timings[id], instants[id], now, &metrics->timings[id]);
    read_usage(pool, now, metrics);
    metrics->retries = PEEK(pool->retries);
    metrics->shared_in_use = sharing_in_use(pool);
    metrics->group_commits = pool->run.group_commits;
    metrics->grouped_transactions = pool->run.grouped_transactions;
    metrics->mean_group_size =
        metrics->group_commits ? (double)metrics->grouped_transactions / (double)metrics->group_commits : 0;
    unlock_pool(pool);
}

pool_status_t control_usage(pool_t *pool, table_id_t table, bool reset, tally_list_t *list)
{
    *list = (tally_list_t){0};
    return pool->usage && usage_list(pool->usage, table, reset ? LIST_AND_RESET : LIST_ALL, list) ? POOL_OK
                                                                                                  : fail_no_memory();
}
