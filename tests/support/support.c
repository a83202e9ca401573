#include "support.h"

#include <errno.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void pause_ms(int64_t ms)
{
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static pool_config_t *config_from(const char *option, const char *value, va_list more)
{
    pool_config_t *config = pool_config_new();
    cr_assert_not_null(config);
    assert_ok(pool_config_set(config, option, value));
    while ((option = va_arg(more, const char *)))
        assert_ok(pool_config_set(config, option, va_arg(more, const char *)));
    return config;
}

pool_config_t *make_config(const char *option, ...)
{
    va_list more;
    va_start(more, option);
    const char *value = va_arg(more, const char *);
    pool_config_t *config = config_from(option, value, more);
    va_end(more);
    return config;
}

pool_t *open_pool(const char *url, ...)
{
    va_list more;
    va_start(more, url);
    pool_config_t *config = config_from("url", url, more);
    va_end(more);
    pool_t *pool;
    assert_ok(pool_open(config, &pool));
    pool_config_free(config);
    return pool;
}

pool_conn_t borrow(pool_t *pool)
{
    pool_conn_t conn;
    assert_ok(pool_acquire_within(pool, PATIENCE_MS, &conn));
    return conn;
}

pool_stats_t stats_of(pool_t *pool)
{
    pool_stats_t stats;
    assert_ok(pool_stats(pool, &stats, sizeof stats));
    return stats;
}

static pool_rows_t first_row(pool_conn_t conn, const char *sql)
{
    pool_rows_t rows;
    cr_assert(pool_query(conn, sql, POOL_NO_ARGS, &rows) == POOL_OK, "%s: %s", sql, pool_errmsg());
    cr_assert(pool_rows_next(rows), "no row from %s", sql);
    return rows;
}

int64_t query_int(pool_conn_t conn, const char *sql)
{
    pool_rows_t rows = first_row(conn, sql);
    int64_t value = pool_rows_int(rows, 0);
    assert_ok(pool_rows_close(rows));
    return value;
}

const char *query_text(pool_conn_t conn, const char *sql)
{
    static _Thread_local char copy[1024];
    pool_rows_t rows = first_row(conn, sql);
    const char *text = pool_rows_text(rows, 0);
    snprintf(copy, sizeof copy, "%s", text ? text : "NULL");
    assert_ok(pool_rows_close(rows));
    return copy;
}

char *format(const char *pattern, ...)
{
    /* Chained, so that a leak checker finds them reachable. */
    static _Atomic(void *) kept;
    char *text;
    va_list args;
    va_start(args, pattern);
    int size = vasprintf(&text, pattern, args);
    va_end(args);
    void **link = malloc(2 * sizeof *link);
    if (size < 0 || !link)
        abort();
    link[0] = text;
    link[1] = atomic_exchange(&kept, link);
    return text;
}

static char scratch[] = "/tmp/libpool-test.XXXXXX";
static pid_t scratch_owner;

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *where)
{
    (void)info, (void)kind, (void)where;
    return remove(path);
}

static void remove_scratch(void)
{
    if (getpid() == scratch_owner)
        nftw(scratch, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_dir(void)
{
    if (!scratch_owner) {
        cr_assert_not_null(mkdtemp(scratch));
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    return scratch;
}

const char *write_file(const char *name, const char *content)
{
    const char *path = format("%s/%s", scratch_dir(), name);
    FILE *file = fopen(path, "we");
    cr_assert_not_null(file);
    fputs(content, file);
    cr_assert_eq(fclose(file), 0);
    return path;
}

static void *run_borrower(void *arg)
{
    borrower_t *borrower = arg;
    int64_t start = now_ms();
    borrower->status = pool_acquire_within(borrower->pool, borrower->timeout_ms, &borrower->conn);
    borrower->waited_ms = now_ms() - start;
    snprintf(borrower->message, sizeof borrower->message, "%s", pool_errmsg());
    borrower->done = true;
    return NULL;
}

void borrower_start(borrower_t *borrower, pool_t *pool, int64_t timeout_ms)
{
    uint64_t ahead = stats_of(pool).waiting;
    *borrower = (borrower_t){.pool = pool, .timeout_ms = timeout_ms};
    cr_assert_eq(pthread_create(&borrower->thread, NULL, run_borrower, borrower), 0);
    wait_until(borrower->done || stats_of(pool).waiting > ahead);
}

pool_status_t borrower_join(borrower_t *borrower)
{
    wait_until(borrower->done);
    pthread_join(borrower->thread, NULL);
    return borrower->status;
}
