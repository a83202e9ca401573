/* Histograms of durations, since the pool opened and over about the last minute.
 *
 * The minute is made of periods. Whoever records or reads starts a new period once one is due, so a
 * pool at rest needs no timer for it. */
#ifndef LIBPOOL_HISTOGRAM_H
#define LIBPOOL_HISTOGRAM_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* Ten buckets a decade, from 1 us. Their upper bounds include 1, 2.5 and 5 times each power of ten. */
enum { TIMING_BUCKETS = 92 };
int64_t timing_bucket_bound(size_t bucket); /* inclusive; INT64_MAX for the last */

typedef struct {
    struct {
        uint64_t buckets[TIMING_BUCKETS]; /* each sample is in one */
        uint64_t count;
        int64_t sum_us;
    } ever;
    struct {
        uint64_t count;
        int64_t p50, p99, max;
    } recent; /* about the last minute */
} timing_report_t;

enum { TIMING_PERIODS = 5 };

typedef struct {
    /* Any thread adds to these. They are only counts, so relaxed. */
    _Atomic uint64_t buckets[TIMING_BUCKETS];
    _Atomic int64_t sum_us;
    _Atomic int64_t period_max;

    /* Under the pool's lock; the newest first. */
    struct {
        int64_t start;
        int64_t max;
        uint64_t before[TIMING_BUCKETS];
    } periods[TIMING_PERIODS];
    size_t period_count;
} timing_t;

void timing_record(timing_t *timing, int64_t duration);

/* `instant` counts the samples of no measurable length, which the caller keeps elsewhere. */
void timing_start_period(timing_t *timing, uint64_t instant, int64_t now);
void timing_report(const timing_t *timing, uint64_t instant, int64_t now, timing_report_t *report);

#define TIMING_PERIOD_LENGTH (15 * SECOND)

#endif
