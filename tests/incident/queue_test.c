/* The queue's rules for overload, one by one, on the fake driver. */
#include "scene.h"

#include <stdlib.h>

CORE_SUITE(rules);

/* How long the queue must stand before it counts as an overload. */
enum { BURST_MS = 1000 };

static void pause_until(int64_t when)
{
    pause_ms(when - now_ms());
}

Test(rules, a_burst_waits_as_usual)
{
    open_fake("maximum_pool_size", "1", "overload_timeout", "10");
    POOL_AUTO pool_conn_t held = borrow(pool);
    pool_conn_t conn;
    /* The queue is empty between these, so they never add up to a second. */
    for (int i = 0; i < 3; i++)
        assert_status(pool_acquire_within(pool, 400, &conn), POOL_TIMEOUT);
    assert_count(stats_of(pool).rejected, ==, 0);
}

Test(rules, a_standing_queue_sheds_each_waiter_at_overload_timeout)
{
    open_fake("maximum_pool_size", "1", "overload_timeout", "700");
    POOL_AUTO pool_conn_t held = borrow(pool);
    borrower_t first, second;
    borrower_start(&first, pool, POOL_FOREVER);
    pause_ms(600);
    borrower_start(&second, pool, POOL_FOREVER);
    assert_status(borrower_join(&first), POOL_OVERLOADED);
    assert_status(borrower_join(&second), POOL_OVERLOADED);
    assert_ended_at(first.waited_ms, BURST_MS);
    assert_ended_at(second.waited_ms, 700);
    assert_contains(first.message, "overload_timeout is 700 ms");
    assert_contains(first.message, "the oldest loan is connection 1");
    assert_count(stats_of(pool).rejected, ==, 2);
    assert_count(stats_of(pool).timeouts, ==, 0);
}

Test(rules, overload_timeout_reaches_those_who_wait_already)
{
    open_fake("maximum_pool_size", "1");
    POOL_AUTO pool_conn_t held = borrow(pool);
    crowd_t *crowd = crowd_start(pool, (crowd_plan_t){"id", .threads = 3, .jobs = 3, .once = true}, 0);
    wait_until(stats_of(pool).waiting == 6);
    assert_ok(pool_set(pool, "overload_timeout", "1"));
    crowd_stop(crowd);
    assert_count(crowd_count(crowd, POOL_OVERLOADED), ==, 6);
}

Test(rules, shedding_in_an_outage_names_the_cause)
{
    open_fake_at("fake://down/x", "initialization_fail_timeout", "-1", "overload_timeout", "10");
    pool_conn_t conn;
    assert_fails(pool_acquire(pool, &conn), POOL_OVERLOADED, "last connect failure: ");
}

Test(rules, a_suspension_that_blocks_is_no_overload)
{
    open_fake("maximum_pool_size", "1", "overload_timeout", "10", "suspend_policy", "block");
    assert_ok(pool_suspend(pool));
    borrower_t waiter;
    borrower_start(&waiter, pool, PATIENCE_MS);
    wait_until(waiter.done || metric("oldest_wait_ms") > BURST_MS + 200);
    assert_ok(pool_resume(pool));
    assert_ok(borrower_join(&waiter));
    assert_ok(pool_release(waiter.conn));
}

typedef struct {
    task_t task;
    int64_t limit_ms, started;
    int turn;
} request_t;

static atomic_int turns;

static pool_status_t take_turn(void *arg)
{
    request_t *request = arg;
    POOL_AUTO pool_conn_t conn = POOL_CONN_INIT;
    pool_status_t status = pool_acquire_with(pool, POOL_REQUEST(.limit_ms = request->limit_ms), &conn);
    request->turn = ++turns;
    return status;
}

static void enqueue(request_t *request, int64_t limit_ms)
{
    uint64_t ahead = stats_of(pool).waiting;
    *request = (request_t){.limit_ms = limit_ms};
    task_start(&request->task, take_turn, request);
    wait_until(stats_of(pool).waiting > ahead);
    request->started = now_ms();
}

static void assert_served(request_t *request, int turn)
{
    assert_ok(task_join(&request->task));
    assert_count(request->turn, ==, turn);
}

static pool_conn_t borrow_with_a_limit(void)
{
    open_fake("maximum_pool_size", "1");
    pool_conn_t conn;
    assert_ok(pool_acquire_with(pool, POOL_REQUEST(.limit_ms = 100 * PATIENCE_MS), &conn));
    return conn;
}

/* The first loan teaches the pool that work is slow. By its end, two waiters have too little time left. */
Test(rules, requests_that_cannot_finish_are_served_last_and_newest_first)
{
    pool_conn_t held = borrow_with_a_limit();
    pause_ms(500);
    request_t older, newer, roomy, unlimited;
    enqueue(&older, 3500);
    enqueue(&newer, 3500);
    enqueue(&roomy, PATIENCE_MS);
    enqueue(&unlimited, 0);
    pause_until(newer.started + 2000);
    assert_ok(pool_release(held));
    assert_served(&roomy, 1);
    assert_served(&unlimited, 2);
    assert_served(&newer, 3);
    assert_served(&older, 4);
}

Test(rules, slow_work_does_not_reorder_a_fresh_queue)
{
    pool_conn_t held = borrow_with_a_limit();
    pause_ms(3000);
    request_t tight, roomy;
    enqueue(&tight, 2000);
    enqueue(&roomy, PATIENCE_MS);
    assert_ok(pool_release(held));
    assert_served(&tight, 1);
    assert_served(&roomy, 2);
}

static void assert_timeout_names_the_oldest_loan(int size)
{
    open_fake("maximum_pool_size", format("%d", size));
    pool_conn_t held[size], conn;
    assert_ok(pool_acquire_at(pool, PATIENCE_MS, &held[0], "oldest.c:7"));
    pause_ms(30);
    for (int i = 1; i < size; i++)
        held[i] = borrow(pool);

    borrower_t other;
    borrower_start(&other, pool, 10);
    assert_status(borrower_join(&other), POOL_TIMEOUT);
    assert_contains(other.message, " ms ago at oldest.c:7");
    assert_count(strtol(strstr(other.message, "borrowed ") + strlen("borrowed "), NULL, 10), >=, 25);
    cr_assert_null(strstr(other.message, "this thread"), "%s", other.message);
    assert_fails(pool_acquire_within(pool, 10, &conn), POOL_TIMEOUT, "this thread holds a loan");

    /* The thread's latest loan has ended, and gone to another thread. */
    assert_ok(pool_release(held[size - 1]));
    borrower_start(&other, pool, PATIENCE_MS);
    assert_ok(borrower_join(&other));
    held[size - 1] = other.conn;
    assert_fails(pool_acquire_within(pool, 100, &conn), POOL_TIMEOUT, "this thread holds a loan");
    for (int i = 0; i < size; i++)
        assert_ok(pool_release(held[i]));
}

Test(rules, a_timeout_names_the_oldest_loan_and_the_threads_own)
{
    assert_timeout_names_the_oldest_loan(3);
}

Test(rules, a_timeout_in_a_large_pool_does_so_too)
{
    assert_timeout_names_the_oldest_loan(200);
}

/* There the housekeeper keeps the time. Without it, each of these would be a second late. */
Test(rules, a_deadline_holds_at_the_end_of_a_long_queue)
{
    enum { THREADS = 300, BORROWS = 10 };
    open_fake("maximum_pool_size", "1", "connection_timeout", "0");
    pool_conn_t held = borrow(pool), conn;
    crowd_t *crowd = crowd_start(pool, (crowd_plan_t){"id", .threads = THREADS, .once = true}, 0);
    wait_until(stats_of(pool).waiting == THREADS);
    int64_t start = now_ms();
    for (int i = 0; i < BORROWS; i++)
        assert_status(pool_acquire_within(pool, 10, &conn), POOL_TIMEOUT);
    assert_ended_at(now_ms() - start, 10 * BORROWS);
    assert_ok(pool_release(held));
    crowd_stop(crowd);
    assert_count(crowd_count(crowd, POOL_OK), ==, THREADS);
}

Test(rules, ten_thousand_waiters_each_time_out_once)
{
    enum { THREADS = 1000, JOBS = 9000 };
    open_fake("maximum_pool_size", "1", "connection_timeout", "0");
    POOL_AUTO pool_conn_t held = borrow(pool);
    crowd_t *crowd = crowd_start(pool, (crowd_plan_t){"id", .threads = THREADS, .jobs = JOBS, .once = true}, 0);
    wait_until(stats_of(pool).waiting == THREADS + JOBS);
    assert_ok(pool_set(pool, "connection_timeout", "300"));
    crowd_stop(crowd);
    assert_count(crowd_count(crowd, POOL_TIMEOUT), ==, THREADS + JOBS);
    assert_count(stats_of(pool).timeouts, ==, THREADS + JOBS);
    assert_count(stats_of(pool).waiting, ==, 0);
}
