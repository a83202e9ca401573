/* How many connections open, who gets which, and stale handles. */
#include "lib/fixture.h"

#include <sched.h>

CORE_SUITE(bag);

static atomic_int double_holds;

static pool_status_t hold_alone(void *unused)
{
    (void)unused;
    for (int i = 0; i < 300; i++) {
        pool_conn_t conn;
        pool_status_t status = pool_acquire(pool, &conn);
        if (status != POOL_OK)
            return status;
        fake_native_t *session = pool_native(conn);
        double_holds += ++session->holders != 1;
        if (i == 0)
            wait_until(stats_of(pool).total == 4);
        sched_yield();
        session->holders--;
        pool_release(conn);
    }
    return POOL_OK;
}

Test(bag, twenty_threads_share_exactly_four_connections)
{
    open_fake("maximum_pool_size", "4");
    tasks_run(20, hold_alone, NULL);
    cr_assert_eq(double_holds, 0);
    cr_assert_eq(fake->calls[FAKE_CONNECT], 4);
    cr_assert_eq(stats_of(pool).acquired, 20 * 300);
    cr_assert_eq(stats_of(pool).idle, 4);
}

Test(bag, seven_loans_with_minimum_idle_five_settle_at_ten)
{
    open_sqlite("minimum_idle", "5", "maximum_pool_size", "10");
    wait_until(stats_of(pool).idle == 5);
    pool_conn_t loans[7];
    for (int i = 0; i < 7; i++)
        loans[i] = borrow(pool);
    wait_until(stats_of(pool).total == 10);
    cr_assert_eq(stats_of(pool).idle, 3);
    for (int i = 0; i < 7; i++)
        assert_ok(pool_release(loans[i]));
    cr_assert_eq(stats_of(pool).created, 10);
}

Test(bag, a_loan_that_never_waited_still_causes_a_refill)
{
    open_fake("minimum_idle", "2", "maximum_pool_size", "10");
    wait_until(stats_of(pool).idle == 2);
    session_id();
    pause_ms(200); /* lets the housekeeper go to sleep, the case that needs a wake-up */
    POOL_AUTO pool_conn_t conn = borrow(pool);
    wait_until(stats_of(pool).idle == 2);
    cr_assert_eq(stats_of(pool).total, 3);
}

static pool_status_t stay_busy(void *barrier)
{
    for (int i = 0; i < 20; i++) {
        POOL_AUTO pool_conn_t conn = POOL_CONN_INIT;
        pool_status_t status = pool_acquire(pool, &conn);
        if (status != POOL_OK)
            return status;
        pthread_barrier_wait(barrier);
    }
    return POOL_OK;
}

Test(bag, fifty_busy_threads_open_about_fifty)
{
    open_fake("minimum_idle", "0", "maximum_pool_size", "100");
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 50);
    tasks_run(50, stay_busy, &barrier);
    uint64_t created = stats_of(pool).created;
    cr_assert(created >= 50 && created <= 58, "opened %lu", (unsigned long)created);
}

Test(bag, a_thread_gets_its_own_connection_back_from_each_of_many_pools)
{
    enum { POOLS = 6 };
    pool_t *pools[POOLS];
    int64_t own[POOLS];
    for (int i = 0; i < POOLS; i++) {
        pools[i] = open_fake("maximum_pool_size", "3");
        POOL_AUTO pool_conn_t first = borrow(pool);
        POOL_AUTO pool_conn_t second = borrow(pool);
        POOL_AUTO pool_conn_t last = borrow(pool);
        own[i] = query_int(last, "id");
    }
    for (int turn = 0; turn < 3 * POOLS; turn++) {
        pool = pools[turn % POOLS];
        cr_assert_eq(session_id(), own[turn % POOLS]);
    }
    for (int i = 0; i < POOLS - 1; i++)
        pool_close(pools[i]);
}

Test(bag, pools_that_share_a_hint_never_lend_each_others_connections)
{
    enum { POOLS = 20 };
    pool_t *pools[POOLS];
    for (int i = 0; i < POOLS; i++)
        pools[i] = open_fake("maximum_pool_size", "1");
    for (int turn = 0; turn < 3 * POOLS; turn++) {
        pool = pools[turn % POOLS];
        cr_assert_eq(session_id(), turn % POOLS + 1);
    }
    for (int i = 0; i < POOLS - 1; i++)
        pool_close(pools[i]);
}

static void assert_ended(pool_conn_t conn)
{
    pool_rows_t rows;
    assert_fails(pool_release(conn), POOL_MISUSE, "not on loan");
    assert_status(pool_discard(conn), POOL_MISUSE);
    assert_status(pool_exec(conn, "id", POOL_NO_ARGS), POOL_MISUSE);
    assert_status(pool_query(conn, "id", POOL_NO_ARGS, &rows), POOL_MISUSE);
    assert_status(pool_script(conn, "id"), POOL_MISUSE);
    assert_status(pool_begin(conn), POOL_MISUSE);
    assert_status(pool_commit(conn), POOL_MISUSE);
    assert_status(pool_rollback(conn), POOL_MISUSE);
    assert_status(pool_cancel(conn), POOL_MISUSE);
    assert_status(pool_set_query_timeout(conn, 1), POOL_MISUSE);
    assert_status(pool_conn_set_data(conn, NULL, NULL), POOL_MISUSE);
    assert_status(pool_rows_close(rows), POOL_MISUSE);
    cr_assert_null(pool_native(conn));
    cr_assert_null(pool_conn_data(conn));
    cr_assert_eq(pool_changes(conn) | pool_last_insert_id(conn), 0);
}

Test(bag, an_ended_loan_is_misuse_for_ever)
{
    assert_ended((pool_conn_t)POOL_CONN_INIT);
    open_fake("maximum_pool_size", "1");
    pool_conn_t old = borrow(pool);
    pool_rows_t rows;
    assert_ok(pool_query(old, "id", POOL_NO_ARGS, &rows));
    assert_ok(pool_release(old));
    assert_ended(old);

    for (int life = 0; life < 2; life++) {
        pool_conn_t conn = borrow(pool);
        pool_rows_t new_rows;
        assert_ok(pool_query(conn, "id", POOL_NO_ARGS, &new_rows));
        assert_ended(old);
        cr_assert_not(pool_rows_next(rows));
        assert_status(pool_rows_close(rows), POOL_MISUSE);
        cr_assert(pool_rows_next(new_rows));
        assert_ok(pool_release(conn));
        close_pool();
        assert_ended(old);
        open_fake("maximum_pool_size", "1");
    }
}

static pool_status_t release(void *conn)
{
    return pool_release(*(pool_conn_t *)conn);
}

Test(bag, another_thread_may_release)
{
    open_fake("maximum_pool_size", "1");
    pool_conn_t conn = borrow(pool);
    assert_ok(pool_begin(conn));
    tasks_run(1, release, &conn);
    cr_assert_eq(fake->calls[FAKE_ROLLBACK], 1);
    cr_assert_eq(session_id(), 1);
}

Test(bag, null_arguments_are_misuse)
{
    open_fake("maximum_pool_size", "1");
    pool_conn_t conn = {.serial = 7};
    pool_t *other;
    char *value;
    assert_status((pool_acquire)(NULL, &conn), POOL_MISUSE);
    cr_assert_eq(conn.serial, 0);
    assert_status((pool_acquire_within)(pool, 5, NULL), POOL_MISUSE);
    assert_status(pool_acquire_within(pool, -2, &conn), POOL_MISUSE);
    assert_status((pool_transact)(pool, NULL, NULL), POOL_MISUSE);
    assert_status(pool_open(NULL, &other), POOL_MISUSE);
    assert_status(pool_open_url(NULL, &other), POOL_MISUSE);
    assert_status(pool_config_set(NULL, "url", "x"), POOL_MISUSE);
    assert_status(pool_stats(pool, NULL, 0), POOL_MISUSE);
    assert_status(pool_get(NULL, "url", &value), POOL_MISUSE);
    assert_status(pool_set(pool, NULL, "1"), POOL_MISUSE);
    assert_status(pool_reconfigure(pool, NULL), POOL_MISUSE);
    assert_status(pool_switchover(pool, NULL, 0), POOL_MISUSE);
    assert_status(pool_suspend(NULL), POOL_MISUSE);
    assert_status(pool_resume(NULL), POOL_MISUSE);
    assert_status(pool_soft_evict(NULL), POOL_MISUSE);
    assert_status(pool_drain(NULL, 0), POOL_MISUSE);
    pool_interrupt(NULL);
    pool_shutdown(NULL);
    pool_close(NULL);
    pool_config_free(NULL);
    pool_conn_cleanup(NULL);
}

Test(bag, stats_fill_a_shorter_or_longer_struct)
{
    open_fake("maximum_pool_size", "1");
    uint64_t words[20];
    memset(words, 0xff, sizeof words);
    assert_ok(pool_stats(pool, (pool_stats_t *)words, sizeof *words));
    cr_assert(words[0] == 1 && words[1] == UINT64_MAX);
    assert_ok(pool_stats(pool, (pool_stats_t *)words, sizeof words));
    cr_assert_eq(words[19], 0);
}
