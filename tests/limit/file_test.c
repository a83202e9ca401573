/* The shared limit among pools of one process, and its file. */
#include "lib/fixture.h"

#include <stdio.h>
#include <sys/stat.h>

CORE_SUITE(limit_file);

static const char *limit_file(void)
{
    return format("%s/limit", scratch_dir());
}

static pool_config_t *config_for(const char *path, const char *limit, const char *maximum)
{
    return make_config("url", "fake://db/x", "driver_dir", FAKE_DRIVER_DIR, "shared_limit", limit, "shared_limit_file",
                       path, "maximum_pool_size", maximum, NULL);
}

static pool_t *open_sharing(const char *limit, const char *maximum)
{
    pool_t *opened;
    pool_config_t *config = config_for(limit_file(), limit, maximum);
    assert_ok(pool_open(config, &opened));
    pool_config_free(config);
    return opened;
}

static const char *content_of(const char *path)
{
    static char text[256];
    FILE *file = fopen(path, "re");
    cr_assert(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

Test(limit_file, idle_connections_go_to_a_pool_that_has_waiters)
{
    pool = open_sharing("4", "4");
    wait_until(stats_of(pool).total == 4);
    pool_t *other = open_sharing("4", "4");
    pool_conn_t loans[4];
    for (int i = 0; i < 4; i++)
        loans[i] = borrow(other);
    cr_assert_eq(stats_of(pool).total, 0);
    cr_assert_eq(fake->peak, 4);
    for (int i = 0; i < 4; i++)
        assert_ok(pool_release(loans[i]));
    pool_close(other);
    wait_until(stats_of(pool).total == 4);
    cr_assert_geq(metric("shared_limit"), 4);
}

Test(limit_file, a_place_changes_hands_when_a_loan_ends)
{
    pool = open_sharing("1", "1");
    pool_conn_t conn = borrow(pool), none;
    pool_t *other = open_sharing("1", "1");
    assert_fails(pool_acquire_within(other, 30, &none), POOL_TIMEOUT, "shared_limit");
    borrower_t waiter;
    borrower_start(&waiter, other, PATIENCE_MS);
    cr_assert_eq(query_int(conn, "id"), 1);
    assert_ok(pool_release(conn));
    assert_ok(borrower_join(&waiter));
    assert_ok(pool_release(waiter.conn));
    cr_assert_eq(fake->peak, 1);
    pool_close(other);
}

Test(limit_file, the_last_limit_set_holds_for_every_pool)
{
    pool = open_sharing("6", "8");
    wait_until(stats_of(pool).total == 6);
    pool_t *other = open_sharing("2", "8");
    wait_until(fake->connected <= 2);
    assert_ok(pool_set(other, "minimum_idle", "0"));
    assert_ok(pool_set(other, "shared_limit", "5"));
    wait_until(fake->connected == 5);
    pool_close(other);
    /* The same value as this pool had, but not the one in force. */
    assert_ok(pool_set(pool, "shared_limit", "6"));
    wait_until(stats_of(pool).total == 6);
    cr_assert_eq(metric("shared_in_use"), 6);
    cr_assert_eq(fake->peak, 6);
}

Test(limit_file, the_limit_can_be_turned_on_and_off)
{
    pool = open_sharing("0", "5");
    wait_until(stats_of(pool).total == 5);
    POOL_AUTO pool_conn_t conn = borrow(pool);
    assert_ok(pool_set(pool, "shared_limit", "2"));
    wait_until(fake->connected == 2 && metric("shared_in_use") == 2);
    assert_ok(pool_exec(conn, "id", POOL_NO_ARGS));
    assert_ok(pool_set(pool, "shared_limit", "0"));
    wait_until(stats_of(pool).total == 5);
    cr_assert_eq(metric("shared_in_use"), 0);
}

Test(limit_file, connections_from_before_the_limit_take_their_places_at_once)
{
    pool = open_sharing("0", "1");
    POOL_AUTO pool_conn_t conn = borrow(pool);
    assert_ok(pool_set(pool, "shared_limit", "1"));
    pool_t *other = open_sharing("1", "1");
    cr_assert_eq(stats_of(other).total, 0);
    cr_assert_eq(fake->peak, 1);
    pool_close(other);
}

Test(limit_file, a_lowered_limit_does_not_wait_for_a_long_loan)
{
    for (int long_one = 0; long_one < 2; long_one++) {
        pool = open_sharing("2", "2");
        pool_conn_t loans[2] = {borrow(pool), borrow(pool)};
        assert_ok(pool_set(pool, "shared_limit", "1"));
        assert_ok(pool_release(loans[!long_one]));
        wait_until(fake->connected == 1);
        assert_ok(pool_release(loans[long_one]));
        close_pool();
    }
}

Test(limit_file, a_foreign_file_is_refused_and_left_alone)
{
    const char *texts[] = {"x", "root:x:0:0:root:/root:/bin/bash and more than a header\n", "libpool shared limit 1\n"};
    for (int i = 0; i < 3; i++) {
        pool_config_t *config = config_for(write_file("foreign", texts[i]), "3", "3");
        assert_fails(pool_open(config, &pool), POOL_CONFIG, "is damaged, or is not libpool's");
        cr_assert_str_eq(content_of(format("%s/foreign", scratch_dir())), texts[i]);
        pool_config_free(config);
    }
    const char *pipe = format("%s/pipe", scratch_dir());
    cr_assert_eq(mkfifo(pipe, 0600), 0);
    const char *paths[] = {pipe, scratch_dir(), format("%s/no/folder", scratch_dir()), ""};
    const char *causes[] = {"not a regular file", "Is a directory", "No such file", "needs shared_limit_file"};
    for (int i = 0; i < 4; i++) {
        pool_config_t *config = config_for(paths[i], "3", "3");
        assert_fails(pool_open(config, &pool), POOL_CONFIG, causes[i]);
        pool_config_free(config);
    }
    cr_assert_eq(fake->peak, 0);
}

Test(limit_file, damage_while_it_runs_stops_new_connections_only)
{
    pool = open_sharing("2", "3");
    wait_until(stats_of(pool).total == 2);
    POOL_AUTO pool_conn_t first = borrow(pool), second = borrow(pool), third = POOL_CONN_INIT;
    write_file("limit", "notes");
    wait_until(pool_acquire_within(pool, 20, &third) == POOL_TIMEOUT && strstr(pool_errmsg(), "is damaged"));
    assert_fails(pool_set(pool, "shared_limit", "3"), POOL_CONFIG, "is damaged");
    assert_ok(pool_exec(first, "id", POOL_NO_ARGS));
    assert_ok(pool_exec(second, "id", POOL_NO_ARGS));
    cr_assert_str_eq(content_of(limit_file()), "notes");
}
