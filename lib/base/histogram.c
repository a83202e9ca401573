/* Histograms of durations. */
#include "base/histogram.h"

#include "base/clock.h"

#include <string.h>

/* A period's samples count until the middle one is a minute old. */
#define RECENT (60 * SECOND + TIMING_PERIOD_LENGTH / 2)

enum { STEPS = 10 };
static const int64_t first_decade[STEPS] = {1000, 1250, 1500, 2000, 2500, 3000, 4000, 5000, 6000, 8000};

int64_t timing_bucket_bound(size_t bucket)
{
    if (bucket >= TIMING_BUCKETS - 1)
        return INT64_MAX;
    int64_t bound = first_decade[bucket % STEPS];
    for (size_t decade = bucket / STEPS; decade > 0; decade--)
        bound *= 10;
    return bound;
}

static size_t bucket_of(int64_t duration)
{
    size_t bucket = 0;
    int64_t scale = 1;
    while (bucket < TIMING_BUCKETS && duration > first_decade[STEPS - 1] * scale) {
        bucket += STEPS;
        scale *= 10;
    }
    while (bucket < TIMING_BUCKETS && duration > first_decade[bucket % STEPS] * scale)
        bucket++;
    return bucket < TIMING_BUCKETS ? bucket : TIMING_BUCKETS - 1;
}

void timing_record(timing_t *timing, int64_t duration)
{
    int64_t max = atomic_load_explicit(&timing->period_max, memory_order_relaxed);
    while (duration > max && !atomic_compare_exchange_weak_explicit(&timing->period_max, &max, duration,
                                                                    memory_order_relaxed, memory_order_relaxed))
        continue;
    atomic_fetch_add_explicit(&timing->buckets[bucket_of(duration)], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&timing->sum_us, (duration + MICROSECOND / 2) / MICROSECOND, memory_order_relaxed);
}

static void read_buckets(const timing_t *timing, uint64_t instant, uint64_t buckets[TIMING_BUCKETS])
{
    for (size_t i = 0; i < TIMING_BUCKETS; i++)
        buckets[i] = atomic_load_explicit(&timing->buckets[i], memory_order_relaxed);
    buckets[0] += instant;
}

void timing_start_period(timing_t *timing, uint64_t instant, int64_t now)
{
    timing->periods[0].max = atomic_exchange_explicit(&timing->period_max, 0, memory_order_relaxed);
    memmove(&timing->periods[1], &timing->periods[0], (TIMING_PERIODS - 1) * sizeof *timing->periods);
    timing->periods[0].start = now;
    timing->periods[0].max = 0;
    read_buckets(timing, instant, timing->periods[0].before);
    if (timing->period_count < TIMING_PERIODS)
        timing->period_count++;
}

static int64_t percentile(const timing_report_t *report, const uint64_t before[TIMING_BUCKETS], uint64_t percent)
{
    uint64_t rank = (report->recent.count * percent + 99) / 100;
    size_t bucket = 0;
    for (uint64_t seen = 0; (seen += report->ever.buckets[bucket] - before[bucket]) < rank;)
        bucket++;
    return bucket == 0 ? 0 : earlier(timing_bucket_bound(bucket), report->recent.max);
}

void timing_report(const timing_t *timing, uint64_t instant, int64_t now, timing_report_t *report)
{
    *report = (timing_report_t){0};
    read_buckets(timing, instant, report->ever.buckets);
    report->ever.sum_us = atomic_load_explicit(&timing->sum_us, memory_order_relaxed);
    report->recent.max = atomic_load_explicit(&timing->period_max, memory_order_relaxed);

    size_t oldest = 0;
    while (oldest + 1 < timing->period_count && now - timing->periods[oldest + 1].start <= RECENT)
        report->recent.max = later(report->recent.max, timing->periods[++oldest].max);
    const uint64_t *before = timing->periods[oldest].before;
    for (size_t i = 0; i < TIMING_BUCKETS; i++) {
        report->ever.count += report->ever.buckets[i];
        report->recent.count += report->ever.buckets[i] - before[i];
    }
    report->recent.p50 = percentile(report, before, 50);
    report->recent.p99 = percentile(report, before, 99);
}
