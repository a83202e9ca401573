/* More borrowers than the pool can serve in time, on a server that is 40 ms away. */
#include "scene.h"

INCIDENT_SUITE(overload);

#define WORK "DO SLEEP(0.2)"

enum { SIZE = 30, THREADS = 400, DELAY_MS = 40 };

static crowd_t *overload(const char *option, const char *value, int jobs)
{
    scene_begin(server_database(SERVER_MARIADB), DELAY_MS);
    scene_open(scene_url(scene.relay, NULL), SIZE, "connection_timeout", "1s", option, value);
    return crowd_start(pool, (crowd_plan_t){WORK, .threads = THREADS - jobs, .jobs = jobs}, 1000);
}

static void lose_one_connection(const char *alive_bypass_window, int jobs)
{
    crowd_t *crowd = overload("alive_bypass_window", alive_bypass_window, jobs);
    wait_until(stats_of(pool).timeouts >= SIZE);
    scene_kill_one();
    wait_until(stats_of(pool).created > SIZE);
    crowd_await_successes(crowd, 4 * SIZE);
    crowd_stop(crowd);
    assert_count(stats_of(pool).closed, ==, 1);
    assert_count(relay_accepted(scene.relay), ==, SIZE + 1);
    assert_count(crowd_failed_in_sql(crowd), <=, 1);
}

Test(overload, one_lost_connection_is_all_that_is_replaced)
{
    lose_one_connection("500", 0);
}

Test(overload, pings_at_the_deadline_close_nothing)
{
    lose_one_connection("0", 0);
}

Test(overload, pings_at_the_deadline_of_jobs_close_nothing)
{
    lose_one_connection("0", THREADS / 2);
}

Test(overload, shedding_turns_away_threads_and_jobs_and_keeps_every_connection)
{
    crowd_t *crowd = overload("overload_timeout", "100", THREADS / 2);
    wait_until(crowd_count(crowd, POOL_OVERLOADED) >= THREADS);
    crowd_await_successes(crowd, 3 * SIZE);
    crowd_stop(crowd);
    pool_stats_t stats = stats_of(pool);
    assert_count(stats.rejected, ==, crowd_count(crowd, POOL_OVERLOADED));
    assert_count(stats.timeouts, ==, crowd_count(crowd, POOL_TIMEOUT));
    assert_count(stats.acquired, ==, crowd_count(crowd, POOL_OK));
    assert_count(stats.closed, ==, 0);
}

static const char *switch_to_standby(const char *force)
{
    return admin(format("{\"command\":\"switchover\",\"pool\":\"moving\",\"options\":{\"url\":\"%s\"},\"force\":%s}",
                        scene_url(scene.standby, NULL), force));
}

Test(overload, a_switchover_needs_force_and_says_so)
{
    crowd_t *crowd = overload("pool_name", "moving", THREADS / 4);
    /* With a loan that outlasts the waiters, the refusal does not depend on luck. */
    pool_conn_t held = borrow(pool);
    wait_until(stats_of(pool).timeouts >= SIZE);
    assert_contains(switch_to_standby("false"), "with force");
    assert_count(stats_of(pool).closed, ==, 0);
    assert_ok(pool_release(held));

    assert_contains(switch_to_standby("true"), "\"ok\":true");
    wait_until(relay_open(scene.relay) == 0 && stats_of(pool).total == SIZE);
    crowd_await_successes(crowd, SIZE);
    crowd_stop(crowd);
    assert_count(crowd_failed_in_sql(crowd), ==, 0);
    assert_count(stats_of(pool).closed, ==, SIZE);
}
