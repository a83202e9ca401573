/* A procedure's later results and OUT parameters. */
#include "helpers.h"

TestSuite(result, .timeout = 120);

static const char procedure[] =
    "CREATE PROCEDURE report(IN fails INT, INOUT n INT, OUT word TEXT) BEGIN"
    " SELECT id FROM t ORDER BY id; UPDATE t SET t.n = 1; SELECT 1 AS a, 2 AS b FROM t WHERE id < 0; SELECT "
    "REPEAT('x', 300) AS wide;"
    " IF fails THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'late'; END IF; SET n = n + 1, word = 'done'; END";

TestOnBoth(result, each_result_has_its_own_columns_and_rows)
{
    scene_t scene = scene_open(kind);
    run(scene.onlooker, procedure);
    pool_conn_t conn = borrow(scene.pool);
    for (int round = 0; round < 4; round++) {
        pool_rows_t rows;
        assert_ok((round % 2 ? pool_stream : pool_query)(conn, "CALL report(0, ?, ?)",
                                                         POOL_ARGS(pool_int(round), pool_null()), &rows));
        for (int id = 1; id <= round && id <= 2; id++)
            cr_assert(pool_rows_next(rows) && pool_rows_int(rows, 0) == id);
        cr_assert(pool_rows_next_result(rows));
        cr_assert_eq(pool_rows_columns(rows), 2);
        cr_assert_str_eq(pool_rows_name(rows, 1), "b");
        cr_assert_not(pool_rows_next(rows));
        cr_assert(pool_rows_next_result(rows) && pool_rows_next(rows));
        cr_assert_eq(strlen(pool_rows_text(rows, 0)), 300);
        cr_assert(pool_rows_next_result(rows) && pool_rows_next(rows));
        cr_assert_eq(pool_rows_int(rows, pool_rows_index(rows, "n")), round + 1);
        cr_assert_str_eq(pool_rows_text(rows, 1), "done");
        cr_assert_not(pool_rows_next_result(rows));
        cr_assert_not(pool_rows_next(rows));
        assert_ok(pool_rows_close(rows));
    }
    pool_rows_t rows;
    assert_fails(pool_query(conn, "CALL report(1, ?, ?)", POOL_ARGS(pool_int(1), pool_null()), &rows), POOL_SQL,
                 "late");
    assert_ok(pool_release(conn));
    scene_close(&scene);
}

TestOnBoth(result, moving_past_a_stream_ends_it_and_keeps_its_error)
{
    scene_t scene = scene_open(kind);
    pool_conn_t conn = borrow(scene.pool);
    pool_rows_t rows;
    assert_ok(pool_stream(conn, "SELECT id FROM t", POOL_NO_ARGS, &rows));
    cr_assert_not(pool_rows_next_result(rows));
    cr_assert_not(pool_rows_next(rows));
    assert_ok(pool_rows_close(rows));
    assert_ok(pool_stream(conn, "SELECT (SELECT id FROM t WHERE id <= o.id) FROM t o", POOL_NO_ARGS, &rows));
    cr_assert_not(pool_rows_next_result(rows));
    assert_fails(pool_rows_close(rows), POOL_SQL, "more than 1 row");
    cr_assert_eq(query_int(conn, "SELECT 7"), 7);
    assert_ok(pool_release(conn));
    scene_close(&scene);
}
