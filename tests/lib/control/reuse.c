/* A closed pool's memory goes to the next pool. A call that was waiting must not wake up in that one. */
#include "lib/fixture.h"

CORE_SUITE(reuse);

static pool_t *old;
static atomic_int runs;

static void open_old(void)
{
    old = open_fake("maximum_pool_size", "1", "transaction_attempts", "100");
}

static void replace_pool(void)
{
    close_pool();
    open_fake_at("fake://other/x", "maximum_pool_size", "1");
}

static void assert_closed_and_harmless(task_t *task)
{
    pool_status_t status = task_join(task);
    cr_assert_eq(status, POOL_CLOSED, "%s: %s", pool_status_name(status), task->message);
    cr_assert_eq(stats_of(pool).acquired, 0);
    cr_assert_eq(fake->calls[FAKE_COMMIT], 0);
    assert_contains(option("url"), "other");
    session_id();
}

static pool_status_t busy_on_the_first_session(pool_conn_t conn, void *arg)
{
    (void)arg;
    bool first = query_int(conn, "id") == 1;
    runs++;
    return first ? POOL_BUSY : POOL_OK;
}

static pool_status_t transact(void *arg)
{
    return pool_transact(old, busy_on_the_first_session, arg);
}

Test(reuse, a_transaction_between_attempts)
{
    open_old();
    task_t task;
    task_start(&task, transact, NULL);
    /* The fifth pause is long enough to replace the pool in. */
    wait_until(runs >= 5 && stats_of(pool).active == 0);
    replace_pool();
    assert_closed_and_harmless(&task);
}

static pool_status_t replace_pool_and_be_busy(pool_conn_t conn, void *arg)
{
    (void)conn, (void)arg;
    runs++;
    replace_pool();
    return POOL_BUSY;
}

Test(reuse, a_transaction_whose_loan_was_the_last_reference)
{
    open_old();
    assert_status(pool_transact(old, replace_pool_and_be_busy, NULL), POOL_CLOSED);
    cr_assert_eq(runs, 1);
}

static pool_status_t acquire(void *arg)
{
    (void)arg;
    return pool_acquire(old, &(pool_conn_t)POOL_CONN_INIT);
}

Test(reuse, a_borrow_in_the_queue)
{
    open_old();
    assert_ok(pool_suspend(pool));
    task_t tasks[2];
    task_start(&tasks[0], acquire, NULL);
    task_start(&tasks[1], transact, NULL);
    wait_until(stats_of(pool).waiting == 2);
    replace_pool();
    cr_assert_eq(task_join(&tasks[0]), POOL_CLOSED);
    assert_closed_and_harmless(&tasks[1]);
}

static pool_status_t switch_over(void *arg)
{
    (void)arg;
    pool_config_t *changes = make_config("url", "fake://third/x", NULL);
    pool_status_t status = pool_switchover(old, changes, POOL_FOREVER);
    pool_config_free(changes);
    return status;
}

Test(reuse, a_switchover_that_is_trying_its_target)
{
    open_old();
    fake->hold[FAKE_WRITABLE] = true;
    task_t task;
    task_start(&task, switch_over, NULL);
    wait_until(fake->holding == 1);
    replace_pool();
    assert_closed_and_harmless(&task);
}

Test(reuse, a_switchover_that_is_draining)
{
    open_old();
    pool_conn_t conn = borrow(pool);
    task_t task;
    task_start(&task, switch_over, NULL);
    wait_until(strstr(admin("{\"command\":\"metrics\"}"), "\"state\":\"running\"") == NULL);
    close_pool();
    assert_ok(pool_release(conn));
    replace_pool();
    assert_closed_and_harmless(&task);
}
