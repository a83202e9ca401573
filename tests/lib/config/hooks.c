/* The hooks' lifetime, their limits, and what they may not do. */
#include "lib/fixture.h"

#include <stdio.h>

CORE_SUITE(hooks);

typedef struct {
    atomic_int calls, destroyed;
    atomic_bool stall;
    _Atomic pool_status_t result;
    pool_conn_t handle;
    pthread_t thread;
} probe_t;

/* Static, since a hook may outlast its test's body. */
static probe_t probe, other;

static void destroy(void *arg)
{
    ((probe_t *)arg)->destroyed++;
}

static pool_status_t answer(probe_t *it)
{
    it->thread = pthread_self();
    it->calls++;
    while (it->stall)
        pause_ms(1);
    cr_assert_eq(it->destroyed, 0);
    return it->result;
}

static pool_status_t on_connect(pool_conn_t conn, void *arg)
{
    ((probe_t *)arg)->handle = conn;
    return answer(arg);
}

static pool_status_t on_password(const char *host, uint16_t port, const char *username, char *password, size_t size,
                                 void *arg)
{
    cr_assert_gt(size, 16384);
    snprintf(password, size, "%s@%s:%d#%d", username, host, port, ((probe_t *)arg)->calls);
    return answer(arg);
}

static pool_config_t *fake_config(void)
{
    return make_config("url", "fake://app:url@db:7/x", "driver_dir", FAKE_DRIVER_DIR, "maximum_pool_size", "1", NULL);
}

static pool_status_t open_and_free(pool_config_t *config)
{
    pool_status_t status = pool_open(config, &pool);
    pool_config_free(config);
    return status;
}

static pool_config_t *with_connect_hook(pool_transaction_fn *hook)
{
    pool_config_t *config = fake_config();
    assert_ok(pool_config_on_connect(config, hook, &probe, destroy));
    return config;
}

static pool_config_t *with_password_hook(pool_password_fn *hook)
{
    pool_config_t *config = fake_config();
    assert_ok(pool_config_on_password(config, hook, &probe, destroy));
    return config;
}

static void force_a_reset(void)
{
    pool_conn_t conn = borrow(pool);
    assert_ok(pool_exec(conn, "dirty", POOL_NO_ARGS));
    assert_ok(pool_release(conn));
}

Test(hooks, destroy_runs_once_for_a_hook_that_no_pool_got)
{
    probe_t probes[5] = {0};
    pool_config_t *config = fake_config();
    assert_status(pool_config_on_connect(NULL, on_connect, &probes[0], destroy), POOL_MISUSE);
    assert_ok(pool_config_on_connect(config, on_connect, &probes[1], destroy));
    assert_ok(pool_config_on_connect(config, on_connect, &probes[2], destroy));
    assert_ok(pool_config_on_password(config, on_password, &probes[3], destroy));
    assert_ok(pool_config_on_password(config, NULL, &probes[4], destroy));
    assert_ok(pool_config_set(config, "url", "fake://db/x?colour=blue"));
    assert_status(pool_open(config, &pool), POOL_CONFIG);
    cr_assert_eq(probes[2].destroyed, 0);
    pool_config_free(config);
    for (int i = 0; i < 5; i++)
        cr_assert_eq(probes[i].destroyed, 1, "hook %d", i);
}

Test(hooks, destroy_runs_once_after_the_last_pool_and_loan)
{
    pool_config_t *config = with_connect_hook(on_connect);
    assert_ok(pool_config_on_password(config, on_password, &other, destroy));
    pool_t *first;
    assert_ok(pool_open(config, &first));
    assert_ok(open_and_free(config));
    pool_close(first);

    assert_ok(pool_set(pool, "idle_timeout", "1h"));
    pool_config_t *changes = make_config("url", "fake://app@db2/x", NULL);
    assert_ok(pool_switchover(pool, changes, POOL_DEFAULT_TIMEOUT));
    pool_config_free(changes);
    pool_conn_t conn = borrow(pool);
    assert_contains(fake->password, "app@db2:0#");
    cr_assert_eq(probe.calls, fake->calls[FAKE_CONNECT]);

    close_pool();
    cr_assert(probe.destroyed == 0 && other.destroyed == 0);
    assert_ok(pool_release(conn));
    wait_until(probe.destroyed > 0 && other.destroyed > 0 && fake->targets == 0);
    cr_assert(probe.destroyed == 1 && other.destroyed == 1);
}

Test(hooks, a_running_pool_keeps_its_hooks)
{
    pool_config_t *config = with_connect_hook(on_connect);
    assert_ok(pool_open(config, &pool));
    assert_ok(pool_reconfigure(pool, config));
    assert_ok(pool_config_on_password(config, on_password, &other, destroy));
    assert_fails(pool_reconfigure(pool, config), POOL_CONFIG, "hook");
    assert_fails(pool_switchover(pool, config, 0), POOL_CONFIG, "hook");
    pool_config_free(config);
    cr_assert(other.destroyed == 1 && other.calls == 0 && probe.destroyed == 0);
}

static pool_status_t misbehave(pool_conn_t conn, void *arg)
{
    cr_assert_str_eq(fake->script, "init");
    cr_assert_eq(fake->calls[FAKE_READY], probe.calls, "ready() comes after the hook");
    assert_status(pool_release(conn), POOL_MISUSE);
    assert_status(pool_discard(conn), POOL_MISUSE);
    pool_conn_cleanup(&(pool_conn_t){conn.entry, conn.serial});
    assert_status(pool_exec(probe.handle, "id", POOL_NO_ARGS), POOL_MISUSE);
    if (probe.calls > 0)
        assert_fails(pool_acquire(pool, &(pool_conn_t)POOL_CONN_INIT), POOL_MISUSE, "own pool");
    cr_assert_gt(query_int(conn, "id"), 0);
    return on_connect(conn, arg);
}

Test(hooks, the_connect_hooks_handle_is_no_loan)
{
    pool_config_t *config = with_connect_hook(misbehave);
    assert_ok(pool_config_set(config, "connection_init_sql", "init"));
    assert_ok(open_and_free(config));
    cr_assert_not(pthread_equal(probe.thread, pthread_self()));
    assert_status(pool_exec(probe.handle, "id", POOL_NO_ARGS), POOL_MISUSE);

    pool_conn_t conn = borrow(pool);
    assert_status(pool_release(probe.handle), POOL_MISUSE);
    assert_ok(pool_exec(conn, "dirty", POOL_NO_ARGS));
    assert_status(pool_exec(conn, "busy", POOL_NO_ARGS), POOL_BUSY);
    assert_ok(pool_release(conn));
    cr_assert_str_eq(pool_errmsg(), "fake: busy", "a release leaves the last failure alone");
    cr_assert(probe.calls == 2 && pthread_equal(probe.thread, pthread_self()));
    assert_status(pool_exec(conn, "id", POOL_NO_ARGS), POOL_MISUSE);
    assert_status(pool_exec(probe.handle, "id", POOL_NO_ARGS), POOL_MISUSE);

    assert_ok(pool_soft_evict(pool));
    cr_assert_eq(session_id(), 2);
    cr_assert_eq(stats_of(pool).acquired, 2);
}

static void count_trace(void *count, const pool_trace_t *trace)
{
    (void)trace;
    ++*(atomic_int *)count;
}

static pool_status_t query_id(pool_conn_t conn, void *arg)
{
    cr_assert_gt(query_int(conn, "id"), 0);
    return on_connect(conn, arg);
}

Test(hooks, a_connect_hooks_statements_are_neither_traced_nor_counted)
{
    static atomic_int traces;
    pool_set_trace(count_trace, &traces);
    assert_ok(open_and_free(with_connect_hook(query_id)));
    force_a_reset();
    cr_assert_eq(probe.calls, 2);
    cr_assert_eq(traces, 3, "one borrow, one statement and one release");
    cr_assert_eq(metric("statements"), 1);
}

static pool_status_t go_on_and_refuse(pool_conn_t conn, void *arg)
{
    (void)arg;
    assert_status(pool_exec(conn, "busy", POOL_NO_ARGS), POOL_BUSY);
    assert_ok(pool_exec(conn, "id", POOL_NO_ARGS));
    return POOL_CONFIG;
}

Test(hooks, a_connect_hooks_own_status_is_a_connect_failure)
{
    assert_fails(open_and_free(with_connect_hook(go_on_and_refuse)), POOL_CONNECT, "returned the status config");
    wait_until(probe.destroyed == 1);
}

Test(hooks, a_session_whose_hook_fails_after_a_reset_is_replaced)
{
    assert_ok(open_and_free(with_connect_hook(on_connect)));
    probe.result = POOL_SQL;
    force_a_reset();
    wait_until(logged("connect hook failed") > 0);
    cr_assert_gt(stats_of(pool).connect_failures, 0);
    probe.result = POOL_OK;
    cr_assert_gt(session_id(), 2);
}

static pool_status_t hang(pool_conn_t conn, void *arg)
{
    return ((probe_t *)arg)->calls++ == 1 ? POOL_OK : pool_exec(conn, "hang", POOL_NO_ARGS);
}

Test(hooks, a_connect_hook_has_the_time_of_its_connect_or_reset)
{
    pool_config_t *config = with_connect_hook(hang);
    assert_ok(pool_config_set(config, "login_timeout", "50"));
    assert_ok(pool_config_set(config, "validation_timeout", "50"));
    assert_fails(pool_open(config, &pool), POOL_CONNECT, "login_timeout");
    wait_until(probe.calls == 1);
    assert_ok(pool_config_set(config, "login_timeout", "1min"));
    assert_ok(open_and_free(config));

    int64_t start = now_ms();
    force_a_reset();
    assert_ended_at(now_ms() - start, 50);
    wait_until(stats_of(pool).closed == 1);
}

Test(hooks, a_limit_leaves_a_slow_hook_after_a_reset_to_the_background)
{
    assert_ok(open_and_free(with_connect_hook(on_connect)));
    pool_conn_t conn;
    assert_ok(pool_acquire_with(pool, POOL_REQUEST(.limit_ms = 500), &conn));
    assert_ok(pool_exec(conn, "dirty", POOL_NO_ARGS));
    probe.stall = true;
    assert_ok(pool_release(conn));
    wait_until(probe.calls == 2);
    probe.stall = false;
    cr_assert_eq(session_id(), 1);
}

Test(hooks, the_password_hook_wins_and_is_asked_for_each_host_and_cancel)
{
    pool_config_t *config = with_password_hook(on_password);
    assert_ok(pool_config_set(config, "url", "fake://app:url@down:6,db:7/x"));
    assert_ok(pool_config_set(config, "password", "option"));
    assert_ok(pool_config_set(config, "password_file", write_file("secret", "filed")));
    assert_ok(open_and_free(config));
    cr_assert_str_eq(fake->password, "app@db:7#1");
    cr_assert_not(pthread_equal(probe.thread, pthread_self()));

    POOL_AUTO pool_conn_t conn = borrow(pool);
    assert_ok(pool_set_query_timeout(conn, 10));
    assert_status(pool_exec(conn, "hang", POOL_NO_ARGS), POOL_TIMEOUT);
    wait_until(fake->calls[FAKE_CANCEL] > 0);
    cr_assert(strncmp(fake->password, "app@db:7#", 9) == 0 && probe.calls > 2);
    cr_assert_eq(logged("app@db:7#"), 0);
}

static pool_status_t fill(const char *host, uint16_t port, const char *username, char *password, size_t size, void *arg)
{
    (void)host, (void)port, (void)username;
    memset(password, 'x', size - (size_t)((probe_t *)arg)->calls++);
    return POOL_OK;
}

Test(hooks, a_password_may_fill_the_buffer_but_needs_its_nul)
{
    pool_config_t *config = with_password_hook(fill);
    assert_fails(pool_open(config, &pool), POOL_CONNECT, "NUL");
    assert_ok(open_and_free(config));
    cr_assert_eq(fake->calls[FAKE_CONNECT], 1);
}

Test(hooks, a_password_hook_that_fails_sends_no_other_password)
{
    probe.result = POOL_SYSTEM;
    assert_fails(open_and_free(with_password_hook(on_password)), POOL_CONNECT, "password hook failed");
    cr_assert_eq(fake->calls[FAKE_CONNECT], 0);
}

Test(hooks, a_password_hook_that_hangs_holds_up_no_borrow_or_close)
{
    probe.stall = true;
    pool_config_t *config = with_password_hook(on_password);
    assert_ok(pool_config_set(config, "initialization_fail_timeout", "-1"));
    assert_ok(open_and_free(config));
    wait_until(probe.calls == 1);
    assert_status(pool_acquire_within(pool, 20, &(pool_conn_t)POOL_CONN_INIT), POOL_TIMEOUT);
    close_pool();
    cr_assert_eq(probe.destroyed, 0);
    probe.stall = false;
    wait_until(probe.destroyed == 1);
}
