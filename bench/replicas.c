/* What routing a read to a replica costs, and how many reads a distant replica gets. See replicas.sh. */
#include "common.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PRIMARY, NEAR, FAR, SERVERS, MOST_THREADS = 16, PAIRS = 41, NEAR_DELAY_MS = 1, FAR_DELAY_MS = 10 };
#define SLICE_SECONDS 0.05
#define SHARE_SECONDS 1.5

static int ports[SERVERS];

static pool_t *open_on(int port, const char *replica_url)
{
    char url[64];
    snprintf(url, sizeof url, "mysql://app:secret@127.0.0.1:%d/shop", port);
    pool_config_t *config = pool_config_new();
    check(pool_config_set(config, "url", url));
    check(pool_config_set(config, "replica_url", replica_url));
    check(pool_config_set(config, "replica_fallback", "false"));
    pool_t *pool;
    check(pool_open(config, &pool));
    pool_config_free(config);
    return pool;
}

static void run_script(int port, const char *sql)
{
    pool_t *pool = open_on(port, NULL);
    pool_conn_t conn;
    check(pool_acquire(pool, &conn));
    check(pool_script(conn, sql));
    check(pool_release(conn));
    pool_close(pool);
}

static void set_up_replication(void)
{
    char sql[512];
    snprintf(sql, sizeof sql,
             "CREATE TABLE item(id INT PRIMARY KEY, name VARCHAR(40), hits INT);"
             "INSERT INTO item SELECT seq, CONCAT('item ', seq), 0 FROM seq_1_to_%d",
             ROWS);
    run_script(ports[PRIMARY], sql);
    snprintf(sql, sizeof sql,
             "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'app',"
             " MASTER_PASSWORD = 'secret', MASTER_USE_GTID = slave_pos; START SLAVE;"
             "DO MASTER_GTID_WAIT('0-1-2', 60)",
             ports[PRIMARY]);
    run_script(ports[NEAR], sql);
    run_script(ports[FAR], sql);
}

/* A relay on a loopback port that holds back each reply. */

typedef struct {
    int fd, server_port, delay_ms;
} relay_t;

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static void start_thread(void *(*run)(void *), relay_t relay)
{
    relay_t *copy = malloc(sizeof *copy);
    pthread_t thread;
    if (!copy)
        die("out of memory");
    *copy = relay;
    if (pthread_create(&thread, NULL, run, copy) != 0)
        die("cannot start a thread");
    pthread_detach(thread);
}

static void *pass_on(void *arg)
{
    relay_t *link = arg;
    struct pollfd ends[] = {{link->fd, POLLIN, 0}, {socket(AF_INET, SOCK_STREAM, 0), POLLIN, 0}};
    struct sockaddr_in server = loopback(link->server_port);
    bool open = connect(ends[1].fd, (struct sockaddr *)&server, sizeof server) == 0;
    for (int i = 0; i < 2; i++)
        setsockopt(ends[i].fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    while (open && poll(ends, 2, -1) > 0) {
        char bytes[65536];
        bool is_reply = ends[1].revents != 0;
        if (is_reply)
            usleep((useconds_t)link->delay_ms * 1000);
        ssize_t size = read(ends[is_reply].fd, bytes, sizeof bytes);
        open = size > 0 && send(ends[!is_reply].fd, bytes, (size_t)size, MSG_NOSIGNAL) == size;
    }
    close(ends[0].fd);
    close(ends[1].fd);
    free(link);
    return NULL;
}

static void *accept_links(void *arg)
{
    relay_t *relay = arg;
    for (int fd; (fd = accept(relay->fd, NULL, NULL)) >= 0;)
        start_thread(pass_on, (relay_t){fd, relay->server_port, relay->delay_ms});
    free(relay);
    return NULL;
}

/* Returns its port. */
static int start_relay(int server_port, int delay_ms)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        die("cannot start a relay");
    start_thread(accept_links, (relay_t){fd, server_port, delay_ms});
    return ntohs(address.sin_port);
}

/* Threads that read for a while. */

typedef struct {
    pool_t *pool;
    const char *sql;
    double until;
    atomic_long reads, sum; /* of the second column */
} run_t;

typedef struct {
    const char *sql;
    int64_t id;
    long sum;
} reader_t;

static pool_status_t read_item(pool_conn_t conn, void *arg)
{
    reader_t *reader = arg;
    reader->id = (reader->id + 7919) % ROWS;
    pool_rows_t rows;
    check(pool_query(conn, reader->sql, POOL_ARGS(pool_int(reader->id + 1)), &rows));
    if (!pool_rows_next(rows))
        die("a row is missing");
    reader->sum += (long)pool_rows_int(rows, 1);
    return pool_rows_close(rows);
}

/* The request is the same for every pool: one without replica_url serves it itself. */
static void *keep_reading(void *arg)
{
    run_t *run = arg;
    reader_t reader = {.sql = run->sql};
    long reads = 0;
    for (; seconds_on(CLOCK_MONOTONIC) < run->until; reads++)
        check(pool_transact_with(run->pool, POOL_REQUEST(.flags = POOL_REPLICA | POOL_AUTOCOMMIT), read_item, &reader));
    run->reads += reads;
    run->sum += reader.sum;
    return NULL;
}

static void read_for(run_t *run, int thread_count, double seconds)
{
    pthread_t threads[MOST_THREADS];
    run->until = seconds_on(CLOCK_MONOTONIC) + seconds;
    for (int i = 0; i < thread_count; i++)
        if (pthread_create(&threads[i], NULL, keep_reading, run) != 0)
            die("cannot start a thread");
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
}

static float reads_in_a_slice(pool_t *pool, int threads)
{
    run_t run = {.pool = pool, .sql = READ_SQL};
    read_for(&run, threads, SLICE_SECONDS);
    return (float)run.reads;
}

/* The median of short slices taken in turn, since the machine's speed drifts by more than the difference. */
static double routed_over_direct(pool_t *routed, pool_t *direct, int threads)
{
    float ratios[PAIRS];
    for (int i = 0; i < PAIRS; i++) {
        float first = reads_in_a_slice(i % 2 ? routed : direct, threads);
        float second = reads_in_a_slice(i % 2 ? direct : routed, threads);
        ratios[i] = i % 2 ? first / second : second / first;
    }
    qsort(ratios, PAIRS, sizeof *ratios, compare_floats);
    return ratios[PAIRS / 2];
}

static double percent_on_far_replica(pool_t *pool, int threads)
{
    char sql[96];
    snprintf(sql, sizeof sql, "SELECT name, @@port = %d FROM item WHERE id = ?", ports[FAR]);
    run_t run = {.pool = pool, .sql = sql};
    read_for(&run, threads, SHARE_SECONDS);
    return 100.0 * (double)run.sum / (double)run.reads;
}

int main(int argc, char **argv)
{
    if (argc != 1 + SERVERS)
        die("usage: replicas PRIMARY REPLICA REPLICA, the ports of three new servers from scripts/server");
    for (int i = 0; i < SERVERS; i++)
        ports[i] = (int)strtol(argv[1 + i], NULL, 10);
    set_up_replication();

    char url[64];
    snprintf(url, sizeof url, "mysql://127.0.0.1:%d", ports[NEAR]);
    pool_t *routed = open_on(ports[PRIMARY], url), *direct = open_on(ports[NEAR], NULL);
    snprintf(url, sizeof url, "mysql://127.0.0.1:%d,127.0.0.1:%d", start_relay(ports[NEAR], NEAR_DELAY_MS),
             start_relay(ports[FAR], FAR_DELAY_MS));
    pool_t *uneven = open_on(ports[PRIMARY], url);

    printf("| threads | routed reads, against a pool on the replica itself (target: 0.95x) |"
           " reads on a replica %d ms away, beside one %d ms away (target: under 20%%) |\n|--:|--:|--:|\n",
           FAR_DELAY_MS, NEAR_DELAY_MS);
    for (int threads = 1; threads <= MOST_THREADS; threads *= 4) {
        double ratio = routed_over_direct(routed, direct, threads);
        printf("| %d | %.2fx | %.1f%% |\n", threads, ratio, percent_on_far_replica(uneven, threads));
    }
    pool_close(routed);
    pool_close(direct);
    pool_close(uneven);
    return 0;
}
