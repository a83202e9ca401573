/* A user's program for the example driver, in what C11 and C++11 share: program URL [COMMAND]
 * The command runs while the pool is open and the admin socket is up. */
#include <pool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition)

static void check(bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "false: %s\nlast error: %s\n", condition, pool_errmsg());
    exit(1);
}

static pool_status_t add(pool_conn_t conn, void *amount)
{
    return pool_exec(conn, "ADD ?", POOL_ARGS(pool_int(*(int64_t *)amount)));
}

static void expect_value(pool_t *pool, int64_t expected)
{
    POOL_AUTO pool_conn_t conn = POOL_CONN_INIT;
    CHECK(pool_acquire(pool, &conn) == POOL_OK);
    CHECK(pool_exec(conn, "nonsense", POOL_NO_ARGS) == POOL_SQL);
    CHECK(strcmp(pool_sqlstate(), "42000") == 0);

    pool_rows_t rows;
    CHECK(pool_query(conn, "GET", POOL_NO_ARGS, &rows) == POOL_OK);
    CHECK(pool_rows_next(rows));
    CHECK(pool_rows_type(rows, 0) == POOL_INT);
    CHECK(pool_rows_int(rows, pool_rows_index(rows, "value")) == expected);
    CHECK(pool_rows_close(rows) == POOL_OK);
    CHECK(pool_rows_close(rows) == POOL_MISUSE);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 || argc == 3);
    pool_config_t *config = pool_config_new();
    CHECK(pool_config_set(config, "url", argv[1]) == POOL_OK);
    CHECK(pool_config_set(config, "maximum_pool_size", "1") == POOL_OK);
    pool_t *pool;
    CHECK(pool_open(config, &pool) == POOL_OK);
    pool_config_free(config);

    int64_t amount = INT64_MAX - 1;
    CHECK(pool_transact(pool, add, &amount) == POOL_OK);
    expect_value(pool, amount);

    pool_stats_t stats;
    CHECK(pool_stats(pool, &stats, sizeof stats) == POOL_OK);
    CHECK(stats.total == 1 && stats.active == 0 && stats.acquired == 2 && stats.created == 1 && stats.leaks == 0);
    if (argc == 3) {
        pool_admin_t *admin;
        CHECK(pool_admin_start(NULL, &admin) == POOL_OK);
        CHECK(system(argv[2]) == 0);
        pool_admin_stop(admin);
    }
    pool_close(pool);
    return 0;
}
