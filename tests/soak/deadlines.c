/* Runs transactions with short timeouts, and fails the soak if a borrow returns late or gives up early. */
#include "soak.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { ALLOWED_MS = 50 };

static _Atomic int64_t borrows, timeouts, latest, excused;

static void raise_to(_Atomic int64_t *most, int64_t value)
{
    for (int64_t seen = *most; value > seen && !atomic_compare_exchange_weak(most, &seen, value);)
        continue;
}

static pool_status_t borrow(pool_t *pool, int64_t timeout_ms, pool_conn_t *conn)
{
    int64_t deadline = now_ms() + timeout_ms;
    pool_status_t status = pool_acquire_within(pool, timeout_ms, conn);
    int64_t late = now_ms() - deadline;
    borrows++;
    timeouts += status == POOL_TIMEOUT;
    if (status == POOL_TIMEOUT && late < 0)
        fail("a borrow of %" PRId64 " ms gave up %" PRId64 " ms early: %s", timeout_ms, -late, pool_errmsg());
    raise_to(&latest, late);
    if (late <= ALLOWED_MS)
        return status;

    excused++;
    if (late - stalls_between(deadline, deadline + late) > ALLOWED_MS)
        fail("a borrow of %" PRId64 " ms returned %" PRId64 " ms late, with %s", timeout_ms, late,
             pool_status_name(status));
    return status;
}

pool_status_t run_punctually(pool_t *pool, pool_transaction_fn *fn, void *arg, unsigned *seed)
{
    static const int64_t timeouts_ms[] = {0, 5, 100, 400, 1500};
    if (rand_r(seed) % 3 == 0)
        return run_as_job(pool, fn, arg, seed);
    if (rand_r(seed) % 2)
        return pool_transact_at(pool, 3000, fn, arg, POOL_HERE);

    POOL_AUTO pool_conn_t conn = POOL_CONN_INIT;
    pool_status_t status = borrow(pool, PICK(seed, timeouts_ms), &conn);
    if (status == POOL_OK)
        status = pool_begin(conn);
    if (status == POOL_OK)
        status = fn(conn, arg);
    /* Now and then the release is left to roll back. */
    if (status == POOL_OK)
        status = rand_r(seed) % 32 ? pool_commit(conn) : POOL_CANCELLED;
    return status;
}

void report_lateness(void)
{
    printf("deadlines: %" PRId64 " borrows timed, %" PRId64 " timed out; the latest was %" PRId64 " ms late; %" PRId64
           " passed %d ms while the machine stalled, as it did for %" PRId64 "%% of the time\n",
           borrows, timeouts, latest, excused, ALLOWED_MS, stalls_percent());
}
