/* Timeouts and cancels stop the statement that they were meant for, and no other. */
#include "target.h"

enum { TIMEOUT_MS = 100, LOOSE_MS = 4000 };

#define assert_times_out(call)                                                \
    do {                                                                      \
        int64_t start = now_ms();                                             \
        assert_fails(call, POOL_TIMEOUT, "query_timeout");                    \
        int64_t took = now_ms() - start;                                      \
        cr_assert(took >= TIMEOUT_MS && took < LOOSE_MS, "%d ms", (int)took); \
    } while (0)

/* On a loaded machine a cancel can be so slow that the pool gives up the session instead. */
static pool_conn_t next_loan(pool_conn_t conn)
{
    assert_ok(pool_release(conn));
    conn = borrow(target_pool);
    assert_ok(pool_set_query_timeout(conn, TIMEOUT_MS));
    return conn;
}

ON_EACH_TARGET(a_timeout_stops_each_kind_of_call)
{
    create_thousand(conn);
    pool_rows_t rows;
    conn = next_loan(conn);
    assert_times_out(pool_exec(conn, ENDLESS_QUERY, POOL_NO_ARGS));
    conn = next_loan(conn);
    assert_times_out(pool_query(conn, ENDLESS_QUERY, POOL_NO_ARGS, &rows));
    conn = next_loan(conn);
    assert_times_out(pool_script(conn, ENDLESS_QUERY "; INSERT INTO item (id) VALUES (1)"));
    conn = next_loan(conn);
    assert_times_out(pool_exec(conn, "INSERT INTO item (n) " ENDLESS_QUERY, POOL_NO_ARGS));
    assert_ok(pool_release(conn));

    /* This would wait for a statement that was still running. */
    conn = borrow(target_pool);
    run(conn, "DROP TABLE thousand");
    cr_assert_eq(count_items(conn), 0);
    assert_ok(pool_release(conn));
}

ON_EACH_TARGET(the_pools_timeout_applies_unless_the_loan_has_its_own)
{
    create_thousand(conn);
    assert_ok(pool_set_query_timeout(conn, 3600000));
    assert_status(pool_set_query_timeout(conn, -5), POOL_MISUSE);
    assert_ok(pool_release(conn));
    assert_ok(pool_set(target_pool, "query_timeout", format("%d", TIMEOUT_MS)));
    conn = borrow(target_pool);
    assert_times_out(pool_exec(conn, ENDLESS_QUERY, POOL_NO_ARGS));
    assert_ok(pool_release(conn));
}

ON_EACH_TARGET(a_script_that_began_a_transaction_and_timed_out_leaves_nothing_to_commit)
{
    create_thousand(conn);
    const char *stalls[] = {ENDLESS_QUERY, "INSERT INTO item (n) " ENDLESS_QUERY};
    for (size_t i = 0; i < 2; i++) {
        conn = next_loan(conn);
        assert_times_out(pool_script(conn, format("BEGIN; INSERT INTO item (id) VALUES (1); %s", stalls[i])));
        cr_assert_neq(add_item(conn, 2), POOL_OK);
        cr_assert_neq(pool_commit(conn), POOL_OK);
    }
    assert_ok(pool_release(conn));
    conn = borrow(target_pool);
    cr_assert_eq(count_items(conn), 0);
    assert_ok(pool_release(conn));
}

ON_EACH_TARGET(a_timeout_ends_the_wait_for_a_lock)
{
    assert_ok(pool_begin(conn));
    assert_ok(add_item(conn, 1));
    pool_conn_t waiter = borrow(target_pool);
    assert_ok(pool_set_query_timeout(waiter, TIMEOUT_MS));
    assert_times_out(add_item(waiter, 1));
    assert_ok(pool_release(waiter));
    assert_ok(pool_rollback(conn));
    cr_assert_eq(count_items(conn), 0);
}

typedef struct {
    pool_conn_t conn;
    pool_status_t status;
    atomic_bool done;
} runner_t;

static void *run_endlessly(void *arg)
{
    runner_t *runner = arg;
    runner->status = pool_exec(runner->conn, ENDLESS_QUERY, POOL_NO_ARGS);
    runner->done = true;
    return NULL;
}

ON_EACH_TARGET(a_cancel_stops_the_running_statement)
{
    create_thousand(conn);
    runner_t runner = {.conn = conn};
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, run_endlessly, &runner), 0);
    wait_until(runner.done || pool_cancel(conn) != POOL_OK);
    pthread_join(thread, NULL);
    assert_status(runner.status, POOL_CANCELLED);
    assert_ok(pool_release(conn));

    conn = borrow(target_pool);
    cr_assert_eq(query_int(conn, "SELECT count(*) FROM thousand a, thousand b WHERE a.i + b.i < 100"), 5050);
    assert_ok(pool_release(conn));
}

ON_EACH_TARGET(a_cancel_with_nothing_running_hits_nothing)
{
    assert_ok(pool_begin(conn));
    assert_ok(pool_cancel(conn));
    assert_ok(add_item(conn, 1));
    assert_ok(pool_commit(conn));
    cr_assert_eq(count_items(conn), 1);
}
