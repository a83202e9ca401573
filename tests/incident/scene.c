/* The scene of an incident. */
#include "scene.h"

#include <unistd.h>

enum { WATCH_INTERVAL_MS = 20 };

scene_t scene;

static pthread_t watcher;
static atomic_bool watching;
static int64_t peak;

void scene_begin(const char *url, int64_t delay_ms)
{
    scene = (scene_t){.user = format("incident_%d", (int)getpid()),
                      .database = strrchr(url, '/') + 1,
                      .direct_url = url,
                      .relay = relay_start(url_port(url)),
                      .standby = relay_start(url_port(url)),
                      .direct = open_pool(url, "minimum_idle", "1", "login_timeout", "20s", NULL)};
    relay_set_delay(scene.relay, delay_ms);
    relay_set_delay(scene.standby, delay_ms);
    scene_run(format("DROP USER IF EXISTS %1$s; CREATE USER %1$s IDENTIFIED BY 'secret';"
                     "GRANT SELECT, INSERT, UPDATE ON *.* TO %1$s",
                     scene.user));
}

void scene_end(void)
{
    if (!scene.direct)
        return;
    close_pool();
    relay_stop(scene.relay);
    relay_stop(scene.standby);
    pool_close(scene.direct);
}

const char *scene_url(const relay_t *first, const relay_t *second)
{
    return format("mysql://%s:secret@127.0.0.1:%u%s/%s", scene.user, relay_port(first),
                  second ? format(",127.0.0.1:%u", relay_port(second)) : "", scene.database);
}

void scene_fill(pool_t *opened, int size)
{
    pool = opened;
    scene_await_idle(size);
}

void scene_await_idle(int size)
{
    for (uint64_t idle = 1; idle < (uint64_t)size; idle++)
        wait_until(stats_of(pool).idle >= idle);
    wait_until(stats_of(pool).idle == (uint64_t)size);
}

void scene_run(const char *sql)
{
    POOL_AUTO pool_conn_t conn = borrow(scene.direct);
    assert_ok(pool_script(conn, sql));
}

int64_t scene_ask(const char *sql)
{
    POOL_AUTO pool_conn_t conn = borrow(scene.direct);
    return query_int(conn, sql);
}

void scene_limit_sessions(int most)
{
    scene_run(format("ALTER USER %s WITH MAX_USER_CONNECTIONS %d", scene.user, most));
}

/* MySQL fails a query of information_schema.PROCESSLIST while another test's statement has binary data. */
static int64_t list_sessions(const char *start_of_sql, int64_t *last_id)
{
    enum { ID = 0, USER = 1, INFO = 7 };
    POOL_AUTO pool_conn_t conn = borrow(scene.direct);
    pool_rows_t rows;
    assert_ok(pool_query(conn, "SHOW PROCESSLIST", POOL_NO_ARGS, &rows));
    int64_t count = 0;
    while (pool_rows_next(rows)) {
        const char *user = pool_rows_text(rows, USER), *sql = pool_rows_text(rows, INFO);
        if (!user || strcmp(user, scene.user) != 0 || strncmp(sql ? sql : "", start_of_sql, strlen(start_of_sql)) != 0)
            continue;
        count++;
        *last_id = pool_rows_int(rows, ID);
    }
    assert_ok(pool_rows_close(rows));
    return count;
}

/* The pause keeps a caller that waits for a count from loading the server. */
int64_t scene_sessions(const char *start_of_sql)
{
    pause_ms(WATCH_INTERVAL_MS);
    int64_t id;
    return list_sessions(start_of_sql, &id);
}

void scene_kill_one(void)
{
    int64_t id = 0;
    assert_count(list_sessions("", &id), >, 0);
    scene_run(format("KILL %lld", (long long)id));
}

static void *watch(void *unused)
{
    while (watching) {
        int64_t sessions = scene_sessions("");
        peak = sessions > peak ? sessions : peak;
    }
    return unused;
}

void scene_watch(void)
{
    peak = 0;
    watching = true;
    cr_assert_eq(pthread_create(&watcher, NULL, watch, NULL), 0);
}

int64_t scene_peak(void)
{
    watching = false;
    pthread_join(watcher, NULL);
    return peak;
}
