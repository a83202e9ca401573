/* The statement cache cannot be told from preparing anew, except by its speed. */
#include "helpers.h"

TestSuite(cache, .timeout = 120);

/* Such as "id=1 n=0; id=2 n=0; ". */
static const char *shown(pool_conn_t conn, const char *sql, pool_args_t args)
{
    pool_rows_t rows;
    cr_assert(pool_query(conn, sql, args, &rows) == POOL_OK, "%s: %s", sql, pool_errmsg());
    const char *text = "";
    while (pool_rows_next(rows))
        for (int i = 0; i < pool_rows_columns(rows); i++)
            text = format("%s%s=%s%s ", text, pool_rows_name(rows, i),
                          pool_rows_type(rows, i) == POOL_NULL ? "NULL" : pool_rows_text(rows, i),
                          i + 1 == pool_rows_columns(rows) ? ";" : "");
    assert_ok(pool_rows_close(rows));
    return text;
}

#define assert_shows(conn, sql, args, expected)                                    \
    do {                                                                           \
        const char *got = shown(conn, sql, args);                                  \
        cr_assert_str_eq(got, expected, "%s gave %s, not %s", sql, got, expected); \
    } while (0)

TestOnBoth(cache, schema_changes_show_and_nothing_runs_twice)
{
    static const char *const steps[][2] = {
        {"DO 0", "id=1 n=0 runs=1; "},
        {"DO 0", "id=1 n=0 runs=2; "},
        {"ALTER TABLE t ADD note VARCHAR(9) DEFAULT 'hi'", "id=1 n=0 note=hi runs=3; "},
        {"ALTER TABLE t RENAME COLUMN n TO amount", "id=1 amount=0 note=hi runs=4; "},
        {"ALTER TABLE t MODIFY amount DECIMAL(5, 2)", "id=1 amount=0.00 note=hi runs=5; "},
        {"ALTER TABLE t DROP amount, DROP note", "id=1 runs=6; "},
        {"DO 0", "id=1 runs=7; "},
    };
    scene_t scene = scene_open(kind);
    assert_ok(pool_script(scene.onlooker, "CREATE TABLE runs (n INT); INSERT INTO runs VALUES (0);"
                                          "CREATE FUNCTION count_run() RETURNS INT MODIFIES SQL DATA "
                                          "BEGIN UPDATE runs SET n = n + 1; RETURN (SELECT n FROM runs); END"));
    pool_conn_t conn = borrow(scene.pool);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        run(scene.onlooker, steps[i][0]);
        assert_shows(conn, "SELECT t.*, count_run() AS runs FROM t WHERE id = ?", POOL_ARGS(pool_int(1)), steps[i][1]);
    }
    assert_ok(pool_release(conn));
    scene_close(&scene);
}

TestOnBoth(cache, a_statement_follows_the_database_and_the_sql_mode)
{
    scene_t scene = scene_open(kind);
    const char *other = strrchr(server_database(kind), '/') + 1;
    run(scene.onlooker, format("CREATE TABLE %s.t AS SELECT 1 AS id, 9 AS n", other));
    const char *sql = "SELECT \"n\" AS v FROM t WHERE id = 1";
    pool_conn_t conn = borrow(scene.pool);
    assert_shows(conn, sql, POOL_NO_ARGS, "v=n; ");
    run(conn, "SET sql_mode = 'ANSI_QUOTES'");
    assert_shows(conn, sql, POOL_NO_ARGS, "v=0; ");
    assert_ok(pool_script(conn, format("USE %s", other)));
    assert_shows(conn, sql, POOL_NO_ARGS, "v=9; ");
    assert_ok(pool_release(conn));
    scene_close(&scene);
}

TestOnBoth(cache, an_argument_keeps_its_type_whatever_came_before)
{
    pool_t *pool = open_one(server_database(kind), NULL);
    pool_conn_t conn = borrow(pool);
    const char *sql = "SELECT ? AS v";
    assert_shows(conn, sql, POOL_ARGS(pool_real(0.5)), "v=0.5; ");
    assert_shows(conn, sql, POOL_ARGS(pool_int(INT64_MAX)), "v=9223372036854775807; ");
    assert_shows(conn, sql, POOL_ARGS(pool_null()), "v=NULL; ");
    assert_shows(conn, sql, POOL_ARGS(pool_text("12 apples")), "v=12 apples; ");
    assert_ok(pool_release(conn));
    pool_close(pool);
}

TestOnBoth(cache, a_call_gives_its_first_result)
{
    scene_t scene = scene_open(kind);
    run(scene.onlooker,
        "CREATE PROCEDURE several(IN which INT, OUT doubled INT) BEGIN"
        " IF which = 1 THEN SELECT 'first' AS a; SELECT id, n FROM t; END IF;"
        " IF which = 2 THEN SELECT id, n FROM t; SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'late'; END IF;"
        " SET doubled = 2 * which; END");
    pool_conn_t conn = borrow(scene.pool);
    const char *sql = "CALL several(?, ?)";
    for (int round = 0; round < 2; round++) {
        assert_shows(conn, sql, POOL_ARGS(pool_int(1), pool_null()), "a=first; ");
        assert_shows(conn, sql, POOL_ARGS(pool_int(3), pool_null()), "doubled=6; ");
        assert_shows(conn, sql, POOL_ARGS(pool_int(3), pool_null()), "doubled=6; ");
        assert_ok(pool_exec(conn, sql, POOL_ARGS(pool_int(1), pool_null())));
        pool_rows_t rows;
        assert_fails(pool_stream(conn, sql, POOL_ARGS(pool_int(2), pool_null()), &rows), POOL_SQL, "late");
        assert_ok(pool_script(conn, "CALL several(1, @out); UPDATE t SET n = n + 1; SELECT 1"));
        cr_assert_eq(pool_changes(conn), 2);
    }
    assert_ok(pool_release(conn));
    scene_close(&scene);
}

TestOnBoth(cache, statements_that_cannot_be_prepared_run)
{
    scene_t scene = scene_open(kind);
    pool_conn_t conn = borrow(scene.pool);
    for (int i = 0; i < 2; i++) {
        assert_ok(pool_exec(conn, "PREPARE s FROM 'SELECT ? AS v'", POOL_NO_ARGS));
        run(conn, "SET @a = 4");
        assert_shows(conn, "EXECUTE s USING @a", POOL_NO_ARGS, "v=4; ");
        assert_fails(pool_exec(conn, "SAVEPOINT a", POOL_ARGS(pool_int(1))), POOL_MISUSE, "takes 0 arguments");
    }
    assert_fails(pool_exec(conn, "UPDATE t SET n = 1; DO 1", POOL_NO_ARGS), POOL_MISUSE, "more than one");
    cr_assert_eq(query_int(conn, "SELECT SUM(n) FROM t; -- one statement"), 0);
    assert_ok(pool_release(conn));
    scene_close(&scene);
}

TestOnBoth(cache, it_holds_no_more_than_its_size)
{
    pool_t *pool = open_one(server_database(kind), "statement_cache_size", "4", NULL);
    pool_conn_t conn = borrow(pool);
    for (int i = 0; i < 10; i++)
        cr_assert_eq(query_int(conn, format("SELECT %d", i)), i);
    cr_assert_eq(query_int(conn, "SELECT 9"), 9);
    cr_assert_eq(session_counter(conn, "Com_stmt_prepare"), 10);
    cr_assert_eq(session_counter(conn, "Com_stmt_close"), 6);
    assert_ok(pool_set(pool, "statement_cache_size", "0"));
    cr_assert_eq(session_counter(conn, "Com_stmt_close"), 10);
    assert_ok(pool_release(conn));
    pool_close(pool);
}

static void assert_arguments_survive(pool_conn_t conn)
{
    static const char text[] = "it's \\' \0 ?; -- \xf0\x9f\x90\x9f", blob[] = "\xff\0'\\";
    pool_rows_t rows;
    assert_ok(pool_query(conn, "SELECT '?', ?, ?, 1-?, ?, ? /* ? */, ? FROM t LIMIT ?",
                         POOL_ARGS(pool_text_n(text, sizeof text), pool_blob(blob, sizeof blob), pool_int(-5),
                                   pool_real(0.1 + 0.2), pool_null(), pool_text(""), pool_int(1)),
                         &rows));
    cr_assert(pool_rows_next(rows));
    size_t size;
    cr_assert_eq(pool_rows_type(rows, 1), POOL_TEXT);
    cr_assert_arr_eq(pool_rows_blob(rows, 1, &size), text, sizeof text);
    cr_assert_eq(pool_rows_type(rows, 2), POOL_BLOB);
    cr_assert_arr_eq(pool_rows_blob(rows, 2, &size), blob, sizeof blob);
    cr_assert_eq(pool_rows_int(rows, 3), 6);
    cr_assert_eq(pool_rows_real(rows, 4), 0.1 + 0.2);
    cr_assert_eq(pool_rows_type(rows, 5), POOL_NULL);
    cr_assert_str_eq(pool_rows_text(rows, 6), "");
    cr_assert_not(pool_rows_next(rows));
    assert_ok(pool_rows_close(rows));
}

TestOnBoth(cache, a_full_server_still_runs_everything)
{
    server_t server = server_start(kind, "--max-prepared-stmt-count=3");
    scene_t scene = scene_at(server.url);
    pool_conn_t conn = borrow(scene.pool);
    for (int i = 0; i < 10; i++)
        assert_shows(conn, format("SELECT ? + %d AS v", i), POOL_ARGS(pool_int(1)), format("v=%d; ", 1 + i));
    cr_assert_eq(session_counter(conn, "Com_stmt_execute"), 10);

    run(scene.onlooker, "SET GLOBAL max_prepared_stmt_count = 0");
    assert_arguments_survive(conn);
    run(conn, "SET sql_mode = 'NO_BACKSLASH_ESCAPES'");
    assert_arguments_survive(conn);
    assert_shows(conn, "SELECT '\\' AS a, ? AS b", POOL_ARGS(pool_int(2)), "a=\\ b=2; ");
    assert_fails(pool_exec(conn, "SELECT ?, ?", POOL_ARGS(pool_int(1))), POOL_MISUSE, "takes 2 arguments");
    assert_ok(pool_exec(conn, "UPDATE t SET n = ?", POOL_ARGS(pool_int(0))));
    cr_assert_eq(pool_changes(conn), 2);
    cr_assert_eq(session_counter(conn, "Com_stmt_execute"), 10);
    assert_ok(pool_release(conn));
    scene_close(&scene);
}

TestOnBoth(cache, a_user_variable_may_change_its_type)
{
    scene_t scene = scene_open(kind);
    pool_conn_t conn = borrow(scene.pool);
    const char *values[][2] = {{"1", "1"}, {"'abc'", "abc"}, {"2.75", "2.75"}};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        run(conn, format("SET @x = %s", values[i][0]));
        cr_assert_str_eq(query_text(conn, "SELECT @x"), values[i][1]);
    }
    assert_ok(pool_release(conn));
    scene_close(&scene);
}
