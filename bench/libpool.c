/* libpool, with every option but the size at its default. */
#include <pool.h>

typedef pool_conn_t lease_t;
#define CAN_READ
#define CAN_WRITE
#include "race.h"

static void *start(const char *url, int connections)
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

static inline lease_t take(void *pool)
{
    pool_conn_t conn;
    if (pool_acquire(pool, &conn))
        die(pool_errmsg());
    return conn;
}

static inline void give(void *pool, lease_t lease)
{
    (void)pool;
    pool_release(lease);
}

static bool read_row(lease_t lease, int id)
{
    pool_rows_t rows;
    if (pool_query(lease, READ_SQL, POOL_ARGS(pool_int(id)), &rows))
        return false;
    bool right = pool_rows_next(rows) && pool_rows_text(rows, 0)[0] == 'n' && pool_rows_int(rows, 1) >= 0;
    return !pool_rows_close(rows) && right;
}

static bool write_row(lease_t lease, int id)
{
    return !pool_begin(lease) && read_row(lease, id) && !pool_exec(lease, WRITE_SQL, POOL_ARGS(pool_int(id))) &&
           !pool_commit(lease);
}
