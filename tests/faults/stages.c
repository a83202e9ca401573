/* The stages of a program's use of a pool. */
#include "stages.h"

#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

pool_status_t scene_acquire(scene_t *scene, pool_conn_t *conn)
{
    pool_status_t status;
    PATIENTLY(pool_acquire_within(scene->pool, SHORT_WAIT_MS, conn));
    return status;
}

pool_status_t stage_open(scene_t *scene)
{
    pool_config_t *config = pool_config_new();
    pool_status_t status = config ? POOL_OK : POOL_NOMEM;
    STEP(pool_config_load(config, scene->config_file));
    STEP(pool_config_set(config, "url", scene->url));
    STEP(pool_open(config, &scene->pool));
    pool_config_free(config);
    cr_assert_eq(scene->pool != NULL, status == POOL_OK);
    return status;
}

pool_status_t stage_wait(scene_t *scene)
{
    POOL_AUTO pool_conn_t first = POOL_CONN_INIT, second = POOL_CONN_INIT, third = POOL_CONN_INIT;
    pool_status_t status = scene_acquire(scene, &first);
    STEP(scene_acquire(scene, &second));
    if (status != POOL_OK)
        return status;
    assert_status(pool_acquire_within(scene->pool, 1, &third), POOL_TIMEOUT);
    /* A handoff needs no memory and no thread. */
    borrower_t waiter;
    borrower_start(&waiter, scene->pool, PATIENCE_MS);
    assert_ok(pool_release(first));
    assert_ok(borrower_join(&waiter));
    assert_ok(pool_discard(second));
    status = scene_acquire(scene, &third);
    assert_ok(pool_release(waiter.conn));
    return status;
}

static pool_status_t read_accounts(pool_rows_t rows)
{
    int64_t total = 0, names = 0, ids = 0, notes = 0;
    while (pool_rows_next(rows)) {
        names += pool_rows_index(rows, "note") == 2;
        const char *id = pool_rows_text(rows, 0), *note = pool_rows_text(rows, 2);
        ids += id ? strtol(id, NULL, 10) : 0;
        notes += note && *note;
        total += pool_rows_int(rows, 1);
    }
    pool_status_t status = pool_rows_close(rows);
    if (status == POOL_OK)
        cr_assert(total == TOTAL_BALANCE && names == 2 && ids == 1 + 2 && notes == 2, "rows were lost in silence");
    return status;
}

pool_status_t stage_query(scene_t *scene)
{
    static const char select[] = "SELECT id, balance, note FROM accounts WHERE id > ?";
    char note[3000] = "";
    memset(note, 'x', sizeof note - 1);
    POOL_AUTO pool_conn_t conn = POOL_CONN_INIT;
    pool_rows_t outer = {0}, inner = {0};
    pool_status_t status = scene_acquire(scene, &conn);
    STEP(pool_exec(conn, "UPDATE accounts SET note = ? WHERE id = ?", POOL_ARGS(pool_text(note), pool_int(2))));
    STEP(pool_query(conn, select, POOL_ARGS(pool_int(0)), &outer));
    STEP(pool_query(conn, select, POOL_ARGS(pool_real(0.5)), &inner));
    STEP(read_accounts(inner));
    STEP(read_accounts(outer));
    STEP(pool_stream(conn, select, POOL_ARGS(pool_int(0)), &outer));
    STEP(read_accounts(outer));
    STEP(pool_query(conn, "SELECT id, balance, note FROM accounts", POOL_NO_ARGS, &outer));
    STEP(read_accounts(outer));
    STEP(pool_script(conn, "SELECT 1; SELECT 2"));
    if (status == POOL_OK)
        cr_assert_neq(pool_exec(conn, "SELECT missing FROM nowhere", POOL_NO_ARGS), POOL_OK);
    /* Left for the release to close. */
    STEP(pool_stream(conn, select, POOL_ARGS(pool_int(0)), &outer));
    return status;
}

static pool_status_t add(pool_conn_t conn, int64_t id, int64_t amount)
{
    return pool_exec(conn, "UPDATE accounts SET balance = balance + ? WHERE id = ?",
                     POOL_ARGS(pool_int(amount), pool_int(id)));
}

pool_status_t transfer(pool_conn_t conn, void *arg)
{
    (void)arg;
    pool_status_t status = add(conn, 1, -1);
    STEP(pool_exec(conn, "UPDATE accounts SET balance = balance + 1 WHERE id = ?", POOL_ARGS(pool_int(2))));
    return status;
}

pool_status_t stage_transaction(scene_t *scene)
{
    POOL_AUTO pool_conn_t conn = POOL_CONN_INIT;
    pool_status_t status;
    PATIENTLY(pool_transact_at(scene->pool, SHORT_WAIT_MS, transfer, NULL, NULL));
    STEP(scene_acquire(scene, &conn));
    STEP(pool_begin(conn));
    STEP(add(conn, 1, 7));
    STEP(pool_rollback(conn));
    /* Left for the release to roll back. */
    STEP(pool_begin(conn));
    STEP(add(conn, 1, 7));
    return status;
}

pool_status_t stage_reset(scene_t *scene)
{
    POOL_AUTO pool_conn_t conn = POOL_CONN_INIT;
    pool_status_t status = scene_acquire(scene, &conn);
    /* It hides the real table from any later borrower that gets this session as it is. */
    STEP(pool_script(conn, "CREATE TEMPORARY TABLE accounts (balance INTEGER)"));
    STEP(pool_release(conn));
    STEP(scene_acquire(scene, &conn));
    STEP(pool_native(conn) ? POOL_OK : POOL_DISCONNECTED);
    STEP(pool_release(conn));
    STEP(scene_acquire(scene, &conn));
    STEP(pool_exec(conn, "SELECT id FROM accounts WHERE id = ?", POOL_ARGS(pool_int(1))));
    return status;
}

pool_status_t stage_cancel(scene_t *scene)
{
    const char *slow = strncmp(scene->url, "sqlite", strlen("sqlite")) == 0
                           ? "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
                           : "SELECT SLEEP(20)";
    POOL_AUTO pool_conn_t conn = POOL_CONN_INIT;
    pool_status_t status = scene_acquire(scene, &conn);
    STEP(pool_set_query_timeout(conn, 5));
    if (status != POOL_OK)
        return status;
    status = pool_exec(conn, slow, POOL_NO_ARGS);
    cr_assert_neq(status, POOL_OK);
    return status == POOL_TIMEOUT ? POOL_OK : status;
}

pool_status_t stage_steering(scene_t *scene)
{
    POOL_AUTO pool_conn_t conn = POOL_CONN_INIT;
    assert_ok(pool_suspend(scene->pool));
    assert_ok(pool_drain(scene->pool, PATIENCE_MS));
    assert_ok(pool_soft_evict(scene->pool));
    assert_ok(pool_resume(scene->pool));
    char *value = NULL;
    pool_status_t status = pool_set(scene->pool, "minimum_idle", "2");
    STEP(pool_get(scene->pool, "minimum_idle", &value));
    cr_assert(status != POOL_OK || strcmp(value, "2") == 0);
    free(value);
    STEP(pool_set(scene->pool, "url", scene->url));
    STEP(scene_acquire(scene, &conn));
    return status;
}

pool_status_t stage_switchover(scene_t *scene)
{
    POOL_AUTO pool_conn_t conn = POOL_CONN_INIT;
    pool_config_t *changes = pool_config_new();
    pool_status_t status = changes ? POOL_OK : POOL_NOMEM;
    /* Another spelling, so that it is another target to the pool. */
    STEP(pool_config_set(changes, "url", format("%s&query_timeout=1m", scene->url)));
    STEP(pool_switchover(scene->pool, changes, PATIENCE_MS));
    pool_config_free(changes);
    STEP(scene_acquire(scene, &conn));
    return status;
}

static pool_status_t status_of_reply(const char *reply)
{
    if (strncmp(reply, "{\"ok\":true,", strlen("{\"ok\":true,")) == 0)
        return POOL_OK;
    cr_assert(strstr(reply, "\"code\":\"nomem\"") || strstr(reply, "\"code\":\"system\""), "wrong cause: %s", reply);
    return POOL_NOMEM;
}

pool_status_t stage_request(scene_t *scene)
{
    char *reply = pool_admin_execute(scene->request);
    pool_status_t status = reply ? status_of_reply(reply) : POOL_NOMEM;
    free(reply);
    return status;
}

static void ask(int fd, const char *path)
{
    static const char request[] = "{\"command\":\"resume\"}\n";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    cr_assert_eq(connect(fd, (const struct sockaddr *)&address, sizeof address), 0);
    send(fd, request, strlen(request), MSG_NOSIGNAL);
    const struct timeval patience = {.tv_usec = SHORT_WAIT_MS * 1000};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

pool_status_t stage_socket(scene_t *scene)
{
    pool_admin_t *admin;
    pool_status_t status = pool_admin_start(NULL, &admin);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char reply[1024] = "";
    if (status == POOL_OK && fd >= 0) {
        ask(fd, pool_admin_path(admin));
        wait_until(recv(fd, reply, sizeof reply - 1, 0) >= 0 || scene->in_trouble());
    }
    STEP(*reply ? status_of_reply(reply) : POOL_SYSTEM);
    if (fd >= 0)
        close(fd);
    pool_admin_stop(admin);
    return status;
}

pool_status_t stage_close(scene_t *scene)
{
    POOL_AUTO pool_conn_t kept = POOL_CONN_INIT, returned = POOL_CONN_INIT;
    pool_status_t status = scene_acquire(scene, &kept);
    STEP(scene_acquire(scene, &returned));
    STEP(pool_release(returned));
    pool_close(scene->pool);
    scene->pool = NULL;
    STEP(pool_script(kept, "SELECT 1"));
    return status;
}
