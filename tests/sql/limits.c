/* One limit covers a request's borrow, statements, commit and attempts. Without it, each of these would run for hours.
 */
#include "target.h"

enum { LIMIT_MS = 150, LOOSE_MS = 4000 };

#define LIMITED POOL_REQUEST(.limit_ms = LIMIT_MS)

#define assert_ends_at_limit(call)                                          \
    do {                                                                    \
        int64_t start = now_ms();                                           \
        assert_status(call, POOL_TIMEOUT);                                  \
        int64_t took = now_ms() - start;                                    \
        cr_assert(took >= LIMIT_MS && took < LOOSE_MS, "%d ms", (int)took); \
    } while (0)

/* Leaves an idle connection, so that no request spends its time on connecting. */
static void warm_up(void)
{
    assert_ok(pool_release(borrow(target_pool)));
}

static pool_status_t compute_for_ever(pool_conn_t conn, void *timeout_ms)
{
    pool_status_t status = pool_set_query_timeout(conn, *(int64_t *)timeout_ms);
    if (status == POOL_OK)
        status = add_item(conn, 1);
    return status == POOL_OK ? pool_exec(conn, ENDLESS_QUERY, POOL_NO_ARGS) : status;
}

ON_EACH_TARGET(the_limit_stops_a_statement_whatever_the_loans_own_timeout)
{
    create_thousand(conn);
    int64_t timeouts[] = {0, 3600000};
    for (size_t i = 0; i < 2; i++) {
        warm_up();
        assert_ends_at_limit(pool_transact_with(target_pool, LIMITED, compute_for_ever, &timeouts[i]));
    }
    /* This would wait for a statement that was still running. */
    run(conn, "DROP TABLE thousand");
    cr_assert_eq(count_items(conn), 0);
}

ON_EACH_TARGET(shorter_timeouts_come_before_the_limit)
{
    create_thousand(conn);
    const pool_request_t *patient = POOL_REQUEST(.limit_ms = 3600000);
    assert_fails(pool_transact_with(target_pool, patient, compute_for_ever, &(int64_t){20}), POOL_TIMEOUT,
                 "query_timeout");
    assert_ok(pool_set(target_pool, "connection_timeout", format("%d", LIMIT_MS)));
    assert_ok(pool_suspend(target_pool));
    assert_ends_at_limit(pool_acquire_with(target_pool, patient, &(pool_conn_t)POOL_CONN_INIT));
}

ON_SQLITE(the_limit_ends_a_borrow_even_if_a_suspension_stops_the_clock)
{
    pool_conn_t none;
    assert_ok(pool_set(target_pool, "connection_timeout", "0"));
    assert_ok(pool_set(target_pool, "maximum_pool_size", "1"));
    assert_ends_at_limit(pool_acquire_with(target_pool, LIMITED, &none));
    assert_ok(pool_release(conn));
    assert_ok(pool_set(target_pool, "suspend_policy", "block"));
    assert_ok(pool_suspend(target_pool));
    assert_ends_at_limit(pool_transact_with(target_pool, LIMITED, compute_for_ever, NULL));
}

static pool_status_t add_first(pool_conn_t conn, void *arg)
{
    (void)arg;
    return add_item(conn, 1);
}

ON_EACH_TARGET(the_limit_ends_the_wait_for_a_lock)
{
    warm_up();
    assert_ok(pool_begin(conn));
    assert_ok(add_item(conn, 1));
    assert_ends_at_limit(pool_transact_with(target_pool, LIMITED, add_first, NULL));
    assert_ok(pool_rollback(conn));
    cr_assert_eq(count_items(conn), 0);
}

static pool_status_t always_busy(pool_conn_t conn, void *arg)
{
    (void)conn, (void)arg;
    return POOL_BUSY;
}

ON_SQLITE(the_limit_covers_all_attempts_and_pauses)
{
    assert_ok(pool_release(conn));
    assert_ok(pool_set(target_pool, "transaction_attempts", "100"));
    assert_ends_at_limit(pool_transact_with(target_pool, LIMITED, always_busy, NULL));
    assert_contains(pool_errmsg(), "limit_ms");
}

/* No single fetch is slow. */
static pool_status_t read_for_ever(pool_conn_t conn, void *arg)
{
    (void)arg;
    pool_rows_t rows;
    pool_status_t status =
        pool_stream(conn, "SELECT a.i FROM thousand a, thousand b, thousand c, thousand d", POOL_NO_ARGS, &rows);
    while (status == POOL_OK && pool_rows_next(rows))
        continue;
    return status == POOL_OK ? pool_rows_close(rows) : status;
}

ON_EACH_TARGET(the_limit_covers_all_fetches_together)
{
    create_thousand(conn);
    warm_up();
    assert_ends_at_limit(pool_transact_with(target_pool, LIMITED, read_for_ever, NULL));
}

static pool_status_t dawdle(pool_conn_t conn, void *arg)
{
    (void)arg;
    pool_status_t status = add_item(conn, 1);
    pause_ms(LIMIT_MS + 1);
    return status;
}

ON_EACH_TARGET(no_commit_is_sent_after_the_limit)
{
    warm_up();
    assert_ends_at_limit(pool_transact_with(target_pool, LIMITED, dawdle, NULL));
    assert_ok(add_item(conn, 1));
}

ON_EACH_TARGET(after_the_limit_a_loan_can_only_roll_back)
{
    assert_ok(pool_release(conn));
    int64_t start = now_ms();
    assert_ok(pool_acquire_with(target_pool, POOL_REQUEST(.limit_ms = 1000), &conn));
    assert_ok(pool_begin(conn));
    assert_ok(add_item(conn, 1));
    wait_until(pool_exec(conn, "SELECT 1", POOL_NO_ARGS) != POOL_OK || (pause_ms(50), false));
    cr_assert_geq(now_ms() - start, 1000);

    pool_rows_t rows;
    assert_fails(add_item(conn, 2), POOL_TIMEOUT, "limit_ms");
    assert_status(pool_query(conn, "SELECT 1", POOL_NO_ARGS, &rows), POOL_TIMEOUT);
    assert_status(pool_script(conn, "COMMIT"), POOL_TIMEOUT);
    assert_status(pool_exec_batch(conn, "INSERT INTO item (n) VALUES (0)", NULL, 0, 2), POOL_TIMEOUT);
    assert_status(pool_transact_on(conn, add_first, NULL), POOL_TIMEOUT);
    assert_status(pool_commit(conn), POOL_TIMEOUT);
    assert_ok(pool_rollback(conn));
    assert_status(add_item(conn, 2), POOL_TIMEOUT);
    assert_ok(pool_release(conn));

    POOL_AUTO pool_conn_t next = borrow(target_pool);
    cr_assert_eq(count_items(next), 0);
}
