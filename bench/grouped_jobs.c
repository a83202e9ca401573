/* The write workload of race.h, with its arguments, as grouped jobs: one loop keeps THREADS of them in flight. */
#include "pooled.h"

#include <poll.h>

static pool_t *pool;
static pool_async_t *async;

/* Each job has an int of its own for its row, and hands it on to the next. */
static void submit_next(pool_status_t status, void *id)
{
    static unsigned seed = 1;
    check(status);
    *(int *)id = any_row(&seed);
    check(pool_async_submit(async, pool, POOL_REQUEST(.flags = POOL_GROUP_COMMIT), read_and_update, submit_next, id,
                            NULL));
}

static long turn_loop(void)
{
    poll(&(struct pollfd){.fd = pool_async_fd(async), .events = POLLIN}, 1, -1);
    return (long)pool_async_dispatch(async);
}

int main(int argc, char **argv)
{
    if (argc != 6)
        die("usage: grouped_jobs write URL JOBS CONNECTIONS SECONDS");
    pool = open_full(argv[2], (int)strtol(argv[4], NULL, 10));
    check(pool_async_new(&async));
    size_t jobs = strtoul(argv[3], NULL, 10);
    int ids[jobs];
    for (size_t i = 0; i < jobs; i++)
        submit_next(POOL_OK, &ids[i]);
    print_rate(turn_loop, argv[5]);
    _exit(0);
}
