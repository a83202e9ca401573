/* What a pool costs while nothing happens, as a line of JSON. Usage: rest URL
 *
 * Memory is the heap in use, so with a driver that has no database it is the core's. */
#include "common.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { CONNECTIONS = 1000, POOLS = 20, WATCH_SECONDS = 5 };

static long heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd);
}

static pool_t *open_empty(const char *url)
{
    pool_config_t *config = pool_config_new();
    pool_t *pool;
    check(pool_config_set(config, "url", url));
    check(pool_config_set(config, "maximum_pool_size", "1000"));
    check(pool_config_set(config, "minimum_idle", "0"));
    check(pool_config_set(config, "initialization_fail_timeout", "-1"));
    check(pool_open(config, &pool));
    pool_config_free(config);
    return pool;
}

static long others_context_switches(void)
{
    struct rusage process, thread;
    getrusage(RUSAGE_SELF, &process);
    getrusage(RUSAGE_THREAD, &thread);
    return process.ru_nvcsw - thread.ru_nvcsw;
}

int main(int argc, char **argv)
{
    const char *url = argv[argc - 1];
    pool_t *pool = open_empty(url);
    long before = heap_in_use();
    for (int i = 0; i < POOLS; i++)
        open_empty(url);
    long per_pool = (heap_in_use() - before) / POOLS;

    before = heap_in_use();
    check(pool_set(pool, "minimum_idle", NULL));
    for (pool_stats_t stats = {0}; stats.total < CONNECTIONS && stats.connect_failures == 0; usleep(1000))
        check(pool_stats(pool, &stats, sizeof stats));
    long per_connection = (heap_in_use() - before) / CONNECTIONS;

    pool_conn_t conn;
    check(pool_acquire(pool, &conn));
    check(pool_release(conn));
    sleep(1);
    before = others_context_switches();
    sleep(WATCH_SECONDS);
    printf("{\"pool_bytes\":%ld,\"connection_bytes\":%ld,\"wake_ups\":%ld}\n", per_pool, per_connection,
           others_context_switches() - before);
    return 0;
}
