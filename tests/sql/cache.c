/* No program can tell that statements are cached. */
#include "target.h"

static void assert_columns(pool_conn_t conn, const char *expected)
{
    pool_rows_t rows = one_row(conn, "SELECT * FROM box", POOL_NO_ARGS);
    const char *seen = "";
    for (int column = 0; column < pool_rows_columns(rows); column++)
        seen = format("%s%s=%s ", seen, pool_rows_name(rows, column), pool_rows_text(rows, column));
    assert_ok(pool_rows_close(rows));
    cr_assert_str_eq(seen, expected);
}

static void follow_schema_changes(pool_conn_t reader, pool_conn_t changer)
{
    assert_ok(pool_script(changer, "CREATE TABLE box (a INTEGER); INSERT INTO box VALUES (1)"));
    assert_columns(reader, "a=1 ");
    run(changer, "ALTER TABLE box ADD COLUMN b INTEGER DEFAULT 2");
    assert_columns(reader, "a=1 b=2 ");
    run(changer, "ALTER TABLE box RENAME COLUMN b TO c");
    assert_columns(reader, "a=1 c=2 ");
    run(changer, "ALTER TABLE box DROP COLUMN a");
    assert_columns(reader, "c=2 ");
    run(changer, "DROP TABLE box");
    assert_fails(pool_exec(reader, "SELECT * FROM box", POOL_NO_ARGS), POOL_SQL, "box");
    assert_ok(pool_script(changer, "CREATE TABLE box (c TEXT); INSERT INTO box VALUES ('now text')"));
    assert_columns(reader, "c=now text ");
}

ON_EACH_TARGET(schema_changes_on_the_same_connection_show)
{
    follow_schema_changes(conn, conn);
}

ON_EACH_TARGET(schema_changes_on_another_connection_show)
{
    pool_conn_t other = borrow(target_pool);
    follow_schema_changes(conn, other);
    assert_ok(pool_release(other));
}

ON_EACH_TARGET(any_cache_size_gives_the_same_answers)
{
    const char *sizes[] = {"64", "3", "0", "1"};
    for (size_t size = 0; size < sizeof sizes / sizeof *sizes; size++) {
        assert_ok(pool_set(target_pool, "statement_cache_size", sizes[size]));
        for (int i = 0; i < 200; i++) {
            int which = i * i % 89;
            cr_assert_eq(query_int(conn, format("SELECT %d", which)), which);
        }
    }
}

ON_EACH_TARGET(the_key_is_the_text_and_not_its_address)
{
    char sql[] = "SELECT 1";
    cr_assert_eq(query_int(conn, sql), 1);
    sql[7] = '2';
    cr_assert_eq(query_int(conn, sql), 2);
}

ON_EACH_TARGET(a_placeholder_may_change_its_type)
{
    const pool_value_t values[] = {pool_int(1), pool_text("one"), pool_null(), pool_real(1.5), pool_int(2)};
    const char *expected[] = {"1", "one", "NULL", "1.5", "2"};
    assert_ok(add_item(conn, 1));
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        assert_ok(pool_exec(conn, "UPDATE item SET name = ?", POOL_ARGS(values[i])));
        cr_assert_str_eq(query_text(conn, "SELECT name FROM item"), expected[i]);
    }
}

ON_EACH_TARGET(a_statement_works_again_after_failing_or_stopping_early)
{
    assert_ok(add_item(conn, 1));
    assert_status(add_item(conn, 1), POOL_CONSTRAINT);
    assert_ok(add_item(conn, 2));
    for (int i = 0; i < 2; i++)
        cr_assert_eq(query_int(conn, "SELECT id FROM item ORDER BY id"), 1);
}
