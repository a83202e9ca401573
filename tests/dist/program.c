/* A user's program for the example driver, in what C11 and C++11 share: program URL [COMMAND]
 * The command runs while the pool is open and the admin socket is up. */
#include <poll.h>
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

#if POOL_VERSION_NUMBER >= 200
static void note_status(pool_status_t status, void *amount)
{
    CHECK(status == POOL_OK && amount);
}

static void count_borrows(void *count, const pool_trace_t *trace)
{
    CHECK(trace->size >= sizeof *trace);
    *(int *)count += trace->kind == POOL_TRACE_BORROW && trace->tag && strcmp(trace->tag, "tagged") == 0;
}

/* Uses each struct and flag whose layout or value a program built for 0.2 depends on. */
static void use_requests(pool_t *pool, int64_t value)
{
    int64_t amount = -1;
    int borrows = 0;
    pool_request_t request = POOL_REQUEST_INIT;
    request.limit_ms = 60000;
    request.tag = "tagged";
    pool_set_trace(count_borrows, &borrows);
    CHECK(pool_transact_with(pool, &request, add, &amount) == POOL_OK);
    pool_set_trace(NULL, NULL);
    CHECK(borrows == 1);

    pool_async_t *async;
    CHECK(pool_async_new(&async) == POOL_OK);
    CHECK(pool_async_submit(async, pool, &request, add, note_status, &amount, NULL) == POOL_OK);
    struct pollfd ready = {pool_async_fd(async), POLLIN, 0};
    while (pool_async_dispatch(async) == 0)
        CHECK(poll(&ready, 1, 60000) == 1);
    pool_async_free(async);

    pool_conn_t conn;
    const pool_value_t amounts[] = {pool_int(-2), pool_int(-4)};
    CHECK(pool_acquire_with(pool, &request, &conn) == POOL_OK);
    CHECK(pool_exec_batch(conn, "ADD ?", amounts, 1, 2) == POOL_OK);
    CHECK(pool_release(conn) == POOL_OK);

    request.flags = POOL_READS;
    CHECK(pool_transact_with(pool, &request, add, &amount) == POOL_READ_ONLY);
    expect_value(pool, value - 8);
}
#endif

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
#if POOL_VERSION_NUMBER >= 200
    use_requests(pool, amount);
#endif
    if (argc == 3) {
        pool_admin_t *admin;
        CHECK(pool_admin_start(NULL, &admin) == POOL_OK);
        CHECK(system(argv[2]) == 0);
        pool_admin_stop(admin);
    }
    pool_close(pool);
    return 0;
}
