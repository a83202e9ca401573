/* Option names and values, and which setting wins. */
#include "lib/fixture.h"

CORE_SUITE(options);

Test(options, defaults)
{
    open_fake("username", "app");
    const char *expected[][2] = {{"maximum_pool_size", "10"},
                                 {"minimum_idle", "10"},
                                 {"connection_timeout", "30000"},
                                 {"validation_timeout", "5000"},
                                 {"login_timeout", "5000"},
                                 {"query_timeout", "0"},
                                 {"transaction_attempts", "5"},
                                 {"idle_timeout", "600000"},
                                 {"max_lifetime", "1800000"},
                                 {"keepalive_time", "120000"},
                                 {"alive_bypass_window", "500"},
                                 {"leak_detection_threshold", "0"},
                                 {"max_waiters", "0"},
                                 {"allow_pool_suspension", "true"},
                                 {"suspend_policy", "wait"},
                                 {"initialization_fail_timeout", "1"},
                                 {"read_only", "false"},
                                 {"session_reset", "auto"},
                                 {"statement_cache_size", "64"},
                                 {"password", ""},
                                 {"transaction_isolation", "default"}};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        cr_expect_str_eq(option(expected[i][0]), expected[i][1], "%s", expected[i][0]);
}

Test(options, spellings_that_people_use)
{
    open_fake("transactionIsolation", "TRANSACTION_READ_COMMITTED", "Read-Only", " YES ");
    cr_assert_str_eq(option("transaction_isolation"), "read_committed");
    cr_assert_str_eq(option("readOnly"), "true");
    const char *cases[][3] = {{"maxPoolSize", " 7 ", "7"},          {"MIN_IDLE", "+3", "3"},
                              {"idleTimeout", "1.5s", "1500"},      {"idle-timeout", "2 h", "7200000"},
                              {"idle_timeout", "10M", "600000"},    {"idle_timeout", "250ms", "250"},
                              {"idle_timeout", ".5 min", "30000"},  {"idle_timeout", "1 day\r\n", "86400000"},
                              {"suspend_policy", "BLOCK", "block"}, {"password", "x", "****"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_ok(pool_set(pool, cases[i][0], cases[i][1]));
        cr_expect_str_eq(option(cases[i][0]), cases[i][2]);
    }
}

Test(options, a_bad_value_is_refused_by_name_and_changes_nothing)
{
    open_fake("maximum_pool_size", "4");
    const char *cases[][3] = {{"maximum_pool_size", "0", "from 1 to 10000"},
                              {"maximum_pool_size", "10001", "from 1 to 10000"},
                              {"maximum_pool_size", "2.5", "whole number"},
                              {"maximum_pool_size", "1.000", "whole number"},
                              {"maximum_pool_size", "", "whole number"},
                              {"maximum_pool_size", "99999999999999999999999", "whole number"},
                              {"idle_timeout", "-1", "from 0 to"},
                              {"idle_timeout", "0.5ms", "whole milliseconds"},
                              {"idle_timeout", "30.000", "duration"},
                              {"idle_timeout", "1,5s", "duration"},
                              {"idle_timeout", "5 fortnights", "duration"},
                              {"idle_timeout", "9999999999999999d", "duration"},
                              {"login_timeout", "0", "from 1ms"},
                              {"session_reset", "sometimes", "auto, always, never"},
                              {"read_only", "maybe", "true or false"},
                              {"read_only", "true", "cannot change"},
                              {"pool_name", "other", "cannot change"},
                              {"url", "", "bytes long"},
                              {"url", NULL, "required"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *before = option(cases[i][0]);
        assert_fails(pool_set(pool, cases[i][0], cases[i][1]), POOL_CONFIG, cases[i][2]);
        assert_contains(pool_errmsg(), cases[i][0]);
        cr_assert_str_eq(option(cases[i][0]), before);
    }
}

Test(options, an_unknown_name_gets_the_nearest)
{
    open_fake("maximum_pool_size", "1");
    assert_fails(pool_set(pool, "maximum_pol_size", "1"), POOL_CONFIG, "did you mean maximum_pool_size?");
    assert_fails(pool_set(pool, "maxPoolSze", "1"), POOL_CONFIG, "did you mean maximum_pool_size?");
    assert_fails(pool_set(pool, "conectionTimeout", "1"), POOL_CONFIG, "did you mean connection_timeout?");
    assert_fails(pool_set(pool, "password=hunter2", ""), POOL_CONFIG, "unknown option \"password\"");
}

Test(options, minimum_idle_follows_the_maximum_until_it_is_set)
{
    open_fake("maximum_pool_size", "2");
    const char *steps[][3] = {{"maximum_pool_size", "6", "6"},
                              {"minimum_idle", "4", "4"},
                              {"maximum_pool_size", "2", "2"},
                              {"maximum_pool_size", "8", "4"},
                              {"minimum_idle", NULL, "8"}};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        assert_ok(pool_set(pool, steps[i][0], steps[i][1]));
        cr_assert_str_eq(option("minimum_idle"), steps[i][2]);
    }
}

Test(options, changes_apply_together_or_not_at_all)
{
    open_fake("maximum_pool_size", "2");
    pool_config_t *changes = make_config("maximum_pool_size", "3", "url", "fake://db/x?colour=blue", NULL);
    assert_status(pool_reconfigure(pool, changes), POOL_CONFIG);
    cr_assert_str_eq(option("maximum_pool_size"), "2");
    assert_ok(pool_config_set(changes, "url", NULL));
    assert_ok(pool_config_set(changes, "pool_name", option("pool_name")));
    assert_ok(pool_config_set(changes, "read_only", "false"));
    assert_ok(pool_reconfigure(pool, changes));
    cr_assert_str_eq(option("maximum_pool_size"), "3");
    pool_config_free(changes);
}

Test(options, an_explicit_option_wins_over_the_url)
{
    open_fake_at("fake://app:a@db/x?maxPoolSize=3&idle_timeout=1s", "maximum_pool_size", "1", "password", "b");
    cr_assert_str_eq(option("maximum_pool_size"), "1");
    cr_assert_str_eq(option("idle_timeout"), "1000");
    cr_assert_str_eq(fake->password, "b");

    assert_ok(pool_set(pool, "url", "fake://other:c@db/x?maximum_pool_size=4&idle_timeout=2s"));
    session_id();
    cr_assert_str_eq(option("maximum_pool_size"), "1");
    cr_assert_str_eq(option("idle_timeout"), "2000");
    cr_assert_str_eq(fake->password, "c", "a new URL brings its own login");

    assert_ok(pool_set(pool, "url", "fake://third@db/x"));
    session_id();
    cr_assert_str_eq(fake->password, "-", "one user's password is not sent for another");
}

Test(options, a_password_file_does_not_outrank_another_users_login)
{
    open_fake_at("fake://app:a@db/x", "maximum_pool_size", "1", "password_file", write_file("secret", "filed"));
    const char *steps[][2] = {
        {"fake://app:b@db/x", "filed"}, {"fake://second@db/x", "filed"}, {"fake://third:c@db/x", "c"}};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        assert_ok(pool_set(pool, "url", steps[i][0]));
        session_id();
        cr_assert_str_eq(fake->password, steps[i][1]);
    }
}
