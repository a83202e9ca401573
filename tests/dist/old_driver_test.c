/* With a driver that was built for 0.1, later features fall back or give POOL_DRIVER. */
#include "kit.h"
#include "support/support.h"

static pool_t *pool;

static void start(void)
{
    pool = open_pool("frozen01:", "driver_dir", KIT_DIR, "maximum_pool_size", "2", NULL);
}

static void stop(void)
{
    pool_close(pool);
}

TestSuite(old_driver, .init = start, .fini = stop, .timeout = 120);

static pool_status_t script(pool_conn_t conn, void *sql)
{
    return pool_script(conn, sql);
}

static int64_t value(void)
{
    POOL_AUTO pool_conn_t conn = borrow(pool);
    return query_int(conn, "GET");
}

Test(old_driver, runs_a_batch_row_by_row_and_all_or_none)
{
    POOL_AUTO pool_conn_t conn = borrow(pool);
    cr_assert_str_eq(pool_conn_driver(conn), "counter");
    pool_value_t amounts[] = {pool_int(1), pool_int(2), pool_text("x"), pool_int(4)};
    assert_ok(pool_exec_batch(conn, "ADD ?", amounts, 1, 2));
    cr_assert_eq(pool_changes(conn), 2);
    assert_fails(pool_exec_batch(conn, "ADD ?", amounts, 1, 4), POOL_SQL, "row 3 of 4");
    cr_assert_eq(value(), 3);
}

Test(old_driver, cannot_nest_without_savepoints)
{
    POOL_AUTO pool_conn_t conn = borrow(pool);
    assert_ok(pool_transact_on(conn, script, "ADD 1"));
    assert_status(pool_transact_on(conn, script, "ADD 2; oops"), POOL_SQL);
    assert_ok(pool_begin(conn));
    assert_ok(pool_script(conn, "ADD 4"));
    assert_fails(pool_transact_on(conn, script, "ADD 8"), POOL_DRIVER, "savepoints");
    assert_ok(pool_commit(conn));
    cr_assert_eq(value(), 5);
}

Test(old_driver, has_one_result)
{
    POOL_AUTO pool_conn_t conn = borrow(pool);
    pool_rows_t rows;
    assert_ok(pool_query(conn, "GET", POOL_NO_ARGS, &rows));
    cr_assert_not(pool_rows_next_result(rows));
    assert_ok(pool_rows_close(rows));
}

Test(old_driver, keeps_a_reading_request_from_writing)
{
    const uint32_t flags[] = {POOL_READS, POOL_REPLICA, POOL_READS | POOL_AUTOCOMMIT};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        assert_ok(pool_transact_with(pool, POOL_REQUEST(.flags = flags[i]), script, "GET"));
        assert_status(pool_transact_with(pool, POOL_REQUEST(.flags = flags[i]), script, "ADD 1"), POOL_READ_ONLY);
    }
    POOL_AUTO pool_conn_t conn = POOL_CONN_INIT;
    assert_ok(pool_acquire_with(pool, POOL_REQUEST(.flags = POOL_READS), &conn));
    assert_fails(pool_script(conn, "ADD 1"), POOL_DRIVER, "pool_begin");
    assert_ok(pool_begin(conn));
    assert_status(pool_script(conn, "ADD 1"), POOL_READ_ONLY);
    cr_assert_eq(value(), 0);
}

Test(old_driver, refuses_a_level_and_ignores_group_commit)
{
    assert_fails(pool_transact_with(pool, POOL_REQUEST(.isolation = POOL_ISOLATION_SERIALIZABLE), script, "ADD 1"),
                 POOL_DRIVER, "isolation");
    assert_ok(pool_transact_with(pool, POOL_REQUEST(.flags = POOL_GROUP_COMMIT), script, "ADD 2"));
    cr_assert_eq(value(), 2);
}

Test(old_driver, is_stopped_at_the_limit)
{
    assert_ok(pool_set(pool, "url", "frozen01:?latency=1h"));
    assert_status(pool_transact_with(pool, POOL_REQUEST(.limit_ms = 50), script, "ADD 1"), POOL_TIMEOUT);
}

Test(old_driver, runs_a_connect_hook)
{
    pool_close(pool);
    pool_config_t *config = make_config("url", "frozen01:?maximum_pool_size=1", "driver_dir", KIT_DIR, NULL);
    assert_ok(pool_config_on_connect(config, script, "ADD 7", NULL));
    assert_ok(pool_open(config, &pool));
    pool_config_free(config);
    cr_assert_eq(value(), 7);
}
