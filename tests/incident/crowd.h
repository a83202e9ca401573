/* Borrowers, threads and jobs alike, who each run one statement again and again and count the outcomes. */
#ifndef TESTS_INCIDENT_CROWD_H
#define TESTS_INCIDENT_CROWD_H

#include "support/support.h"

typedef struct crowd crowd_t;

typedef struct {
    const char *sql; /* runs outside a transaction */
    int threads, jobs;
    int64_t limit_ms;
    bool once;
} crowd_plan_t;

/* They set out over `spread_ms`, or all at once if that is 0. */
crowd_t *crowd_start(pool_t *pool, crowd_plan_t plan, int64_t spread_ms);
/* Waits for the requests that are under way. The counts can still be read afterwards. */
void crowd_stop(crowd_t *crowd);

/* How many requests have ended with this status so far. */
int64_t crowd_count(const crowd_t *crowd, pool_status_t status);
/* How many had a connection and failed all the same, and how many of those were told that they may still run. */
int64_t crowd_failed_in_sql(const crowd_t *crowd);
int64_t crowd_may_still_run(const crowd_t *crowd);
/* Returns once this many more requests have succeeded. */
void crowd_await_successes(const crowd_t *crowd, int64_t more);

#endif
