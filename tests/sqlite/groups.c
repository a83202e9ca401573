/* Group commit, as far as it is SQLite's own. */
#include "common.h"

TestSuite(groups, .timeout = 120);

enum { THREADS = 6, ROUNDS = 30 };

typedef struct {
    pool_t *pool;
    atomic_int arrivals;
    pool_transaction_fn *bad;
    char *bad_sql;
} crowd_t;

static pool_status_t run_natively(pool_conn_t conn, void *sql)
{
    sqlite3_exec(pool_native(conn), sql, NULL, NULL, NULL);
    return POOL_OK;
}

static pool_status_t transact_grouped(pool_t *pool, pool_transaction_fn *fn, char *sql)
{
    return pool_transact_with(pool, POOL_REQUEST(.flags = POOL_GROUP_COMMIT), fn, sql);
}

/* The first thread is the bad one. */
static void take_part(void *arg)
{
    crowd_t *crowd = arg;
    bool bad = crowd->arrivals++ == 0;
    for (int i = 0; i < ROUNDS; i++) {
        if (bad)
            cr_assert_neq(transact_grouped(crowd->pool, crowd->bad, crowd->bad_sql), POOL_OK, "%s", crowd->bad_sql);
        else
            assert_ok(transact_grouped(crowd->pool, run_script, "INSERT INTO t (v) VALUES (1)"));
    }
}

Test(groups, a_bad_member_neither_commits_nor_loses_the_work_of_others)
{
    crowd_t crowds[] = {
        {.bad = run_script, .bad_sql = "INSERT INTO t (v) VALUES (1000); INSERT INTO part SELECT max(id) + 1 FROM t"},
        {.bad = run_script, .bad_sql = "INSERT INTO t (v) VALUES (1000); COMMIT"},
        {.bad = run_natively, .bad_sql = "INSERT INTO t (v) VALUES (1000); COMMIT"},
        {.bad = run_natively, .bad_sql = "ROLLBACK; INSERT INTO t (v) VALUES (1000)"},
        {.bad = run_natively, .bad_sql = "ROLLBACK; BEGIN; SAVEPOINT libpool_1; INSERT INTO t (v) VALUES (1000)"},
    };
    pool_t *pool = pool_with_table(file_url("&busy_timeout=60s"), THREADS);
    run_in(pool, "CREATE TABLE part (t REFERENCES t DEFERRABLE INITIALLY DEFERRED)");
    for (size_t i = 0; i < sizeof crowds / sizeof *crowds; i++) {
        crowds[i].pool = pool;
        run_together(THREADS, take_part, &crowds[i]);
        cr_assert_eq(ask(pool, "SELECT sum(v) FROM t"), (THREADS - 1) * ROUNDS, "%s", crowds[i].bad_sql);
        run_in(pool, "DELETE FROM t");
    }
    pool_close(pool);
}

static void rewrite_and_watch_the_log(void *pool)
{
    const char *log = format("%s-wal", file_path());
    for (int i = 0; i < ROUNDS; i++) {
        assert_ok(transact_grouped(pool, run_script, "UPDATE t SET v = randomblob(200000)"));
        cr_assert_lt(size_of(log), 2 * 1024 * 1024);
    }
}

Test(groups, the_log_stays_within_its_limit)
{
    pool_t *pool = pool_with_table(file_url("&wal_limit=1M&busy_timeout=60s"), THREADS);
    run_in(pool, "INSERT INTO t VALUES (1, 0)");
    run_together(THREADS, rewrite_and_watch_the_log, pool);
    pool_close(pool);
}
