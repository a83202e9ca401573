/* Rebuilding a table does not empty its children. */
#include "common.h"

TestSuite(rebuild, .timeout = 120);

#define COPY "CREATE TABLE new_t (id INTEGER PRIMARY KEY, v, w); INSERT INTO new_t SELECT id, v, 0 FROM main.t;"
#define REBUILD COPY "DROP TABLE t; ALTER TABLE new_t RENAME TO t;"
#define CHILDREN "SELECT count(parent) FROM \"the child\""

static pool_t *pool_with_child(const char *action)
{
    pool_t *pool = pool_with_table("sqlite::memory:", 1);
    run_in(pool, format("CREATE TABLE \"the child\" (parent REFERENCES T ON DELETE %s);"
                        "INSERT INTO t VALUES (1, 1); INSERT INTO \"the child\" VALUES (1)",
                        action));
    return pool;
}

Test(rebuild, inside_a_transaction_its_drop_is_refused)
{
    const char *actions[] = {"CASCADE", "SET NULL", "SET DEFAULT"};
    char *scripts[] = {
        "PRAGMA foreign_keys = off;" REBUILD,
        REBUILD,
        "pragma Foreign_Keys(0); drop table if exists Main.[t]",
        COPY "ALTER TABLE t RENAME TO old; ALTER TABLE new_t RENAME TO t; DROP TABLE old",
        COPY "alter table main.[T] rename to 'a b'; ALTER TABLE \"a b\" RENAME TO c; DROP TABLE c",
        "CREATE TEMP TABLE kept AS SELECT * FROM \"t\"; DROP TABLE `T`",
        "CREATE TABLE n AS SELECT t.* FROM (SELECT 1), t; DROP TABLE t",
        "CREATE TABLE n (id INTEGER PRIMARY KEY, v); INSERT INTO n SELECT * FROM ((t)); DROP TABLE t",
        "CREATE TABLE n AS SELECT 1 FROM (SELECT 1) JOIN t; DROP TABLE t",
        "CREATE VIEW w AS SELECT * FROM t; CREATE TABLE n (id, v); INSERT INTO n SELECT * FROM w; DROP TABLE t",
        "CREATE VIEW x AS SELECT 1 + id FROM (SELECT 1), (SELECT * FROM t); CREATE TABLE n AS SELECT * FROM x; DROP "
        "TABLE t",
        "ALTER TABLE t RENAME TO old; CREATE TABLE t (id, v); INSERT INTO t SELECT * FROM old; DROP TABLE old"};
    for (size_t a = 0; a < sizeof actions / sizeof *actions; a++) {
        pool_t *pool = pool_with_child(actions[a]);
        for (size_t i = 0; i < sizeof scripts / sizeof *scripts; i++) {
            assert_fails(pool_transact(pool, run_script, scripts[i]), POOL_SQL, "rows of the child");
            cr_assert_eq(ask(pool, CHILDREN), 1);
        }
        pool_close(pool);
    }
}

/* The second round finds its statements in the cache. */
static void assert_drop_is_refused_twice(const char *const *steps, size_t count, const char *drop)
{
    pool_t *pool = pool_with_child("CASCADE");
    pool_conn_t conn = borrow(pool);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < count; i++)
            assert_ok(pool_exec(conn, steps[i], POOL_NO_ARGS));
        assert_fails(pool_exec(conn, drop, POOL_NO_ARGS), POOL_SQL, "rows of the child");
        assert_ok(pool_rollback(conn));
    }
    assert_ok(pool_release(conn));
    pool_close(pool);
}

Test(rebuild, a_second_try_with_cached_statements_is_refused_too)
{
    const char *steps[] = {"BEGIN", "CREATE TABLE n (id INTEGER PRIMARY KEY, v)", "INSERT INTO n SELECT * FROM t",
                           "ALTER TABLE t RENAME TO old", "ALTER TABLE n RENAME TO t"};
    assert_drop_is_refused_twice(steps, sizeof steps / sizeof *steps, "DROP TABLE old");
}

Test(rebuild, a_cached_copy_through_a_view_counts_for_what_the_view_now_shows)
{
    const char *steps[] = {"BEGIN",
                           "CREATE TABLE n (id, v)",
                           "CREATE VIEW w AS SELECT 1, 2",
                           "INSERT INTO n SELECT * FROM w",
                           "DROP VIEW w",
                           "CREATE VIEW w AS SELECT * FROM t",
                           "INSERT INTO n SELECT * FROM w"};
    assert_drop_is_refused_twice(steps, sizeof steps / sizeof *steps, "DROP TABLE t");
}

Test(rebuild, a_copy_still_counts_after_thousands_of_others)
{
    pool_t *pool = pool_with_child("CASCADE");
    pool_conn_t conn = borrow(pool);
    assert_ok(pool_begin(conn));
    assert_ok(pool_exec(conn, "CREATE TABLE n AS SELECT * FROM t", POOL_NO_ARGS));
    for (int i = 0; i < 2000; i++) {
        const char *copy = format("WITH s%d AS (SELECT 1, 2) INSERT INTO n SELECT * FROM s%d", i, i);
        assert_ok(pool_exec(conn, copy, POOL_NO_ARGS));
    }
    assert_fails(pool_exec(conn, "DROP TABLE t", POOL_NO_ARGS), POOL_SQL, "rows of the child");
    assert_ok(pool_rollback(conn));
    assert_ok(pool_release(conn));
    assert_ok(pool_transact(pool, run_script, "CREATE TABLE n (v); DROP TABLE t"));
    cr_assert_eq(ask(pool, CHILDREN), 0);
    pool_close(pool);
}

Test(rebuild, the_way_that_the_manual_shows_works)
{
    pool_t *pool = pool_with_child("CASCADE");
    run_in(pool, "PRAGMA foreign_keys = off; BEGIN;" REBUILD "COMMIT");
    cr_assert_eq(ask(pool, CHILDREN), 1);
    cr_assert_eq(ask(pool, "SELECT count(w) FROM t"), 1);
    cr_assert_eq(ask(pool, "PRAGMA foreign_keys"), 1);
    pool_close(pool);
}

Test(rebuild, checking_a_foreign_key_does_not_copy_its_parent)
{
    pool_t *pool = pool_with_child("CASCADE");
    assert_ok(pool_transact(pool, run_script,
                            "CREATE TABLE n (parent REFERENCES t ON DELETE CASCADE, w);"
                            "INSERT INTO n SELECT parent, 0 FROM \"the child\"; DROP TABLE \"the child\";"
                            "ALTER TABLE n RENAME TO \"the child\"; DROP TABLE t"));
    cr_assert_eq(ask(pool, CHILDREN), 0);
    pool_close(pool);
}

Test(rebuild, a_drop_that_is_meant_works_as_the_refusal_says)
{
    pool_t *pool = pool_with_child("CASCADE");
    assert_fails(pool_transact(pool, run_script, COPY "DROP TABLE t"), POOL_SQL, "in a transaction of its own");
    assert_ok(pool_transact(pool, run_script, COPY));
    assert_ok(pool_transact(pool, run_script, "DROP TABLE t"));
    cr_assert_eq(ask(pool, CHILDREN), 0);
    pool_close(pool);
}

Test(rebuild, other_drops_go_ahead)
{
    pool_t *pool = pool_with_child("CASCADE");
    assert_ok(pool_transact(pool, run_script, COPY));
    assert_ok(pool_transact(pool, run_script, "PRAGMA foreign_keys = off; DROP TABLE new_t"));
    assert_ok(pool_transact(pool, run_script,
                            "CREATE TABLE other (v); INSERT INTO other SELECT 1 FROM (SELECT 2 AS t) ORDER BY 1, t;"
                            "SELECT v FROM t; DROP TABLE t"));
    cr_assert_eq(ask(pool, CHILDREN), 0);
    pool_close(pool);

    pool = pool_with_child("CASCADE");
    assert_ok(pool_transact(pool, run_script, "DELETE FROM \"the child\"; PRAGMA foreign_keys = off;" REBUILD));
    pool_close(pool);
}
