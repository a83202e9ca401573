/* The scene of an incident. */
#include "scene.h"

#include <unistd.h>

#define OWN_SESSIONS "FROM information_schema.PROCESSLIST WHERE USER = '%s'"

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

/* The pause keeps a caller that waits for a count from loading the server. */
int64_t scene_sessions(const char *condition)
{
    pause_ms(WATCH_INTERVAL_MS);
    return scene_ask(format("SELECT COUNT(*) " OWN_SESSIONS " AND %s", scene.user, condition));
}

void scene_kill_one(void)
{
    scene_run(format("KILL %lld", (long long)scene_ask(format("SELECT MIN(ID) " OWN_SESSIONS, scene.user))));
}

static void *watch(void *unused)
{
    while (watching) {
        int64_t sessions = scene_sessions("TRUE");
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
