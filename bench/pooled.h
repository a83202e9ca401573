/* What libpool's contenders share: a full pool, and the workloads' SQL through it. */
#ifndef BENCH_POOLED_H
#define BENCH_POOLED_H

#include "common.h"

/* Every option but the size is at its default, unless the URL sets it. */
static inline pool_t *open_full(const char *url, int connections)
{
    char size[16];
    snprintf(size, sizeof size, "%d", connections);
    pool_config_t *config = pool_config_new();
    pool_t *pool;
    if (pool_config_set(config, "url", url) || pool_config_set(config, "maximum_pool_size", size) ||
        pool_open(config, &pool))
        die(pool_errmsg());
    pool_config_free(config);
    for (pool_stats_t stats; !pool_stats(pool, &stats, sizeof stats) && stats.total < (uint64_t)connections;) {
        if (stats.connect_failures > 0)
            die("the pool cannot be filled");
        usleep(1000);
    }
    return pool;
}

static inline pool_conn_t borrow(pool_t *pool)
{
    pool_conn_t conn;
    check(pool_acquire(pool, &conn));
    return conn;
}

static inline bool pooled_read(pool_conn_t conn, int id)
{
    pool_rows_t rows;
    if (pool_query(conn, READ_SQL, POOL_ARGS(pool_int(id)), &rows))
        return false;
    bool right = pool_rows_next(rows) && pool_rows_text(rows, 0)[0] == 'n' && pool_rows_int(rows, 1) >= 0;
    return !pool_rows_close(rows) && right;
}

/* A transaction's function; `id` points to an int. */
static inline pool_status_t read_and_update(pool_conn_t conn, void *id)
{
    return pooled_read(conn, *(int *)id) ? pool_exec(conn, WRITE_SQL, POOL_ARGS(pool_int(*(int *)id))) : POOL_SQL;
}

#endif
