/* Borrowers, cancels and every kind of steering at once, on pools that open and close. It has a plain
 * main so that ThreadSanitizer can run it. Usage: stress [SECONDS [SEED [URL]]] */
#include "support/fake.h"

#include <pool.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BORROWERS = 12, OPERATORS = 2, LARGEST = 6, LIFE_MS = 500 };

#define CHECK(condition)                                                                                    \
    do {                                                                                                    \
        if (!(condition)) {                                                                                 \
            fprintf(stderr, "line %d: %s is false; last error: %s\n", __LINE__, #condition, pool_errmsg()); \
            abort();                                                                                        \
        }                                                                                                   \
    } while (0)

#define PICK(seed, list) ((list)[(size_t)rand_r(seed) % (sizeof(list) / sizeof *(list))])

static fake_t *fake; /* NULL on a real database */
static pool_t *pool;
static atomic_bool shut;
static atomic_ulong loans, commands;

static pthread_mutex_t shown_lock = PTHREAD_MUTEX_INITIALIZER;
static pool_conn_t shown; /* a loan for operators to cancel, often long over */

static void use(pool_conn_t conn, unsigned *seed)
{
    static const char *const fake_sql[] = {"id", "id", "id", "id", "dirty", "busy", "hang", "die", "demote"};
    static const char *const real_sql[] = {"SELECT 1", "SELECT n FROM stress", "UPDATE stress SET n = n + 1",
                                           "CREATE TEMPORARY TABLE scratch (x INT)"};
    pthread_mutex_lock(&shown_lock);
    shown = conn;
    pthread_mutex_unlock(&shown_lock);
    pool_set_query_timeout(conn, 2);
    if (rand_r(seed) % 2)
        pool_begin(conn);
    pool_rows_t rows;
    const char *sql = fake ? PICK(seed, fake_sql) : PICK(seed, real_sql);
    if ((rand_r(seed) % 2 ? pool_query : pool_stream)(conn, sql, POOL_NO_ARGS, &rows) != POOL_OK)
        return;
    CHECK(!pool_rows_next(rows) || pool_rows_int(rows, 0) >= 0);
    if (rand_r(seed) % 2 && pool_rows_close(rows) == POOL_OK)
        (void)!pool_commit(conn);
}

static void hold_alone(pool_conn_t conn)
{
    fake_native_t *session = fake ? pool_native(conn) : NULL;
    if (!session)
        return;
    long before = session->plain++;
    sched_yield();
    CHECK(session->plain == before + 1);
}

static void *borrow(void *arg)
{
    unsigned *seed = arg;
    static const int64_t timeouts[] = {0, 1, 5, POOL_DEFAULT_TIMEOUT, POOL_FOREVER};
    for (;;) {
        pool_conn_t conn;
        pool_status_t status = pool_acquire_within(pool, PICK(seed, timeouts), &conn);
        if (status == POOL_CLOSED)
            return NULL;
        if (status != POOL_OK) {
            CHECK(status == POOL_TIMEOUT || status == POOL_SUSPENDED || status == POOL_OVERLOADED ||
                  status == POOL_CANCELLED);
            usleep(200);
            continue;
        }
        int choice = rand_r(seed) % 512;
        if (choice < 8)
            use(conn, seed);
        else if (choice < 64)
            hold_alone(conn);
        CHECK((choice == 511 ? pool_discard : pool_release)(conn) == POOL_OK);
        CHECK(pool_release(conn) == POOL_MISUSE);
        atomic_fetch_add_explicit(&loans, 1, memory_order_relaxed);
    }
}

static void send(const char *request)
{
    char *reply = pool_admin_execute(request);
    CHECK(reply && !strstr(reply, "bad_") && !strstr(reply, "unknown_command"));
    free(reply);
}

static void *operate(void *arg)
{
    static const char *const settings[][2] = {
        {"maximum_pool_size", "1"},   {"maximum_pool_size", "3"},     {"maximum_pool_size", "6"},
        {"minimum_idle", "0"},        {"minimum_idle", "2"},          {"idle_timeout", "1"},
        {"max_lifetime", "15"},       {"max_lifetime", "0"},          {"keepalive_time", "1"},
        {"alive_bypass_window", "0"}, {"alive_bypass_window", "500"}, {"leak_detection_threshold", "1"},
        {"connection_timeout", "3"},  {"max_waiters", "3"},           {"max_waiters", "0"},
        {"suspend_policy", "block"},  {"suspend_policy", "fail"},     {"suspend_policy", "wait"},
        {"session_reset", "always"},  {"session_reset", "auto"}};
    static const char *const requests[] = {"{\"command\":\"metrics\"}",
                                           "{\"command\":\"connections\"}",
                                           "{\"command\":\"events\"}",
                                           "{\"command\":\"prometheus\"}",
                                           "{\"command\":\"soft_evict\"}",
                                           "{\"command\":\"suspend\",\"for\":2,\"drain\":5}",
                                           "{\"command\":\"resume\"}",
                                           "{\"command\":\"resume\"}",
                                           "{\"command\":\"switchover\",\"options\":{\"max_waiters\":0},\"drain\":5}"};
    unsigned *seed = arg;
    while (!shut) {
        commands++;
        usleep(2000);
        const char *const *setting = PICK(seed, settings);
        pool_set(pool, setting[0], setting[1]);
        send(PICK(seed, requests));

        pool_stats_t stats;
        CHECK(pool_stats(pool, &stats, sizeof stats) == POOL_OK);
        CHECK(stats.total <= LARGEST && stats.active <= stats.total && stats.total == stats.created - stats.closed);
        char request[64];
        snprintf(request, sizeof request, "{\"command\":\"abort\",\"connection\":%u}",
                 (unsigned)stats.created + !stats.created);
        if (rand_r(seed) % 4 == 0)
            send(request);
        if (rand_r(seed) % 16 == 0)
            pool_interrupt(pool);
        pthread_mutex_lock(&shown_lock);
        pool_conn_t conn = shown;
        pthread_mutex_unlock(&shown_lock);
        pool_cancel(conn);
    }
    return NULL;
}

static void live_one_life(const pool_config_t *config, unsigned seed)
{
    pthread_t threads[BORROWERS + OPERATORS];
    unsigned seeds[BORROWERS + OPERATORS];
    pool_conn_t last;
    unsigned long loans_before = loans;
    shut = false;
    CHECK(pool_open(config, &pool) == POOL_OK && pool_acquire(pool, &last) == POOL_OK);
    CHECK(
        fake ||
        pool_script(last, "DROP TABLE IF EXISTS stress; CREATE TABLE stress (n INT); INSERT INTO stress VALUES (0)") ==
            POOL_OK);
    CHECK(pool_release(last) == POOL_OK);
    for (unsigned i = 0; i < BORROWERS + OPERATORS; i++) {
        seeds[i] = seed * 100 + i;
        CHECK(pthread_create(&threads[i], NULL, i < BORROWERS ? borrow : operate, &seeds[i]) == 0);
    }
    usleep(LIFE_MS * 1000);
    pool_shutdown(pool);
    shut = true;
    for (unsigned i = 0; i < BORROWERS + OPERATORS; i++)
        pthread_join(threads[i], NULL);

    pool_stats_t stats;
    CHECK(pool_stats(pool, &stats, sizeof stats) == POOL_OK);
    CHECK(stats.active == 0 && stats.waiting == 0 && stats.acquired == loans - loans_before + 1);
    pool_close(pool);
}

static void discard_line(void *arg, int priority, const char *name, const char *message)
{
    (void)arg, (void)priority;
    CHECK(*name && *message);
}

int main(int argc, char **argv)
{
    long seconds = argc > 1 ? strtol(argv[1], NULL, 10) : 3;
    unsigned seed = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) : 1;
    /* A lost wake-up would otherwise hang the run. */
    alarm((unsigned)seconds + 120);
    pool_set_log(discard_line, NULL);
    pool_config_t *config = pool_config_new();
    fake = argc > 3 ? NULL : fake_load();
    CHECK(pool_config_set(config, "url", fake ? "fake://db/x?driver_dir=" FAKE_DRIVER_DIR : argv[3]) == POOL_OK);
    CHECK(pool_config_set(config, "maximum_pool_size", "4") == POOL_OK);

    for (unsigned life = 0; life < seconds * 1000 / LIFE_MS; life++)
        live_one_life(config, seed + life);
    while (fake && (fake->sessions || fake->targets || fake->results))
        usleep(1000);
    pool_config_free(config);
    CHECK(loans > 0 && commands > 0);
    printf("%lu loans, %lu rounds of steering\n", (unsigned long)loans, (unsigned long)commands);
    return 0;
}
