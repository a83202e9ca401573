/* Configuration files: pool_config_load() and the reload command. */
#include "helpers.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

ADMIN_SUITE(config_file);

static const char *write_config(const char *name, const char *members)
{
    return write_file(name, json("{'url':'%s','pool_name':'shop',%s}", sqlite_url("shop.db"), members));
}

static pool_t *open_from(const char *path)
{
    pool_config_t *config = pool_config_new();
    assert_ok(pool_config_load(config, path));
    pool_t *pool;
    assert_ok(pool_open(config, &pool));
    pool_config_free(config);
    return pool;
}

static const char *config_from(const char *content)
{
    pool_t *pool = open_from(write_file("pool.json", content));
    const char *config = printed(ask(json("{'command':'config'}")));
    pool_close(pool);
    return config;
}

static void assert_load_fails(const char *path, const char *part)
{
    pool_config_t *config = pool_config_new();
    assert_fails(pool_config_load(config, path), POOL_CONFIG, part);
    assert_contains(pool_errmsg(), path);
    cr_assert_null(strstr(pool_errmsg(), "hunter2"), "%s", pool_errmsg());
    pool_config_free(config);
}

Test(config_file, files_mean_the_same_as_people_save_them)
{
    const char *url = sqlite_url("shop.db");
    const char *clean = config_from(
        json("{'url':'%s','pool_name':'shop','maximum_pool_size':3,'idle_timeout':90000,'allow_pool_suspension':false}",
             url));
    assert_contains(clean, json("'maximum_pool_size':3,"));
    assert_contains(clean, json("'idle_timeout':90000,"));
    assert_contains(clean, json("'allow_pool_suspension':false,"));
    const char *saved = format("\xEF\xBB\xBF{\r\n\t\"jdbcUrl\": \"%s\",\r\n\t\"poolName\": \"shop\",\r\n"
                               "\t\"maximumPoolSize\": \"3\",\r\n\t\"IDLE-TIMEOUT\": \"1.5 m\",\r\n"
                               "\t\"allowPoolSuspension\": \"No\",\r\n\t\"minIdle\": null\r\n}\r\n\r\n",
                               url);
    cr_assert_str_eq(config_from(saved), clean);
}

Test(config_file, digits_where_text_is_due_keep_their_spelling)
{
    pool_t *pool =
        keep(open_from(write_config("pool.json", json("'max_waiters':1.0,'username':12345678901234567890.10"))));
    cr_assert_str_eq(option_of(pool, "username"), "12345678901234567890.10");
}

Test(config_file, an_error_names_the_file_and_the_line_or_option)
{
    const char *cases[][2] = {
        {"", "empty"},
        {"[]", "one JSON object"},
        {"{\r\n\"max_waiters\": 1,\r\n\"password\": hunter2\r\n}", "line 3"},
        {"{\n\"password\": \"hunter2,\n\"max_waiters\": 1\n}", "line 2"},
        {"{\n\"password\": \"hunter2\"\n\"max_waiters\": 1\n}", "line 3"},
        {"{\n\"max_waiters\": 1,\n}\n", "line 2, near column 17: not valid JSON: a comma"},
        {"{\n# it's \"the limit\n\"max_waiters\": 1}", "line 2, near column 1: not valid JSON: it allows no comments"},
        {"{}\n{}", "line 2"},
        {"{\"password\": \"hunter2\\u0000x\"}", "NUL"},
        {"{\"password\": \"hunter2\\x\"}", "backslash"},
        {"{\n\"pool_name\": \"caf\xE9\"}", "line 2, near column 18: not UTF-8"},
        {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "32 levels"},
        {json("{'maximumPoolSise':3}"), "maximum_pool_size"},
        {json("{'maxPoolSize':3,'maximum_pool_size':3}"), "maximum_pool_size is given twice"},
        {json("{'maximum_pool_size':10001}"), "maximum_pool_size"},
        {json("{'maximum_pool_size':{'a':1}}"), "maximum_pool_size"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_load_fails(write_file("pool.json", cases[i][0]), cases[i][1]);
}

Test(config_file, what_cannot_be_read_is_refused)
{
    assert_load_fails(format("%s/missing.json", scratch_dir()), "No such file");
    assert_load_fails(scratch_dir(), "directory");
    assert_load_fails(write_file("large.json", format("%-1048577s", "{}")), "1 MiB");
    const char *fifo = format("%s/fifo", scratch_dir()), *wide = write_file("wide.json", "");
    cr_assert_eq(mkfifo(fifo, 0600), 0);
    assert_load_fails(fifo, "empty");
    FILE *file = fopen(wide, "we");
    fwrite("\xFF\xFE{\0}\0", 1, 6, file);
    fclose(file);
    assert_load_fails(wide, "UTF-16");

    pool_config_t *config = pool_config_new();
    assert_ok(pool_config_load(config, write_file("large.json", format("%1048576s", "{}"))));
    assert_status(pool_config_load(config, NULL), POOL_MISUSE);
    pool_config_free(config);
}

Test(config_file, a_load_adds_to_the_configuration_and_a_failed_one_changes_nothing)
{
    pool_config_t *config = make_config("max_waiters", "5", "idle_timeout", "1m", "query_timeout", "1s", NULL);
    assert_ok(pool_config_load(config, write_config("good.json", json("'max_waiters':6,'query_timeout':null"))));
    assert_status(pool_config_load(config, write_config("bad.json", json("'max_waiters':7,'x':1"))), POOL_CONFIG);
    pool_t *pool;
    assert_ok(pool_open(config, &pool));
    pool_config_free(config);
    cr_assert_str_eq(option_of(keep(pool), "max_waiters"), "6");
    cr_assert_str_eq(option_of(pool, "idle_timeout"), "60000");
    cr_assert_str_eq(option_of(pool, "query_timeout"), "0");
    cr_assert_eq(number_of(ask(json("{'command':'reload'}")), "max_waiters"), 6);
}

Test(config_file, reload_applies_the_file_and_evicts_nothing)
{
    pool_t *pool =
        keep(open_from(write_config("pool.json", json("'maxPoolSize':1,'max_waiters':5,'idle_timeout':'1m'"))));
    write_config("pool.json", json("'maxPoolSize':3,'idle_timeout':null"));
    cr_assert_eq(number_of(ask(json("{'command':'reload'}")), "maximum_pool_size"), 3);
    wait_until(stats_of(pool).idle == 3);
    cr_assert_eq(stats_of(pool).created, 3);
    cr_assert_str_eq(option_of(pool, "max_waiters"), "5");
    cr_assert_str_eq(option_of(pool, "idle_timeout"), "600000");
}

Test(config_file, a_failed_reload_changes_nothing)
{
    const char *path = write_config("pool.json", json("'max_waiters':5")), *reload = json("{'command':'reload'}");
    keep(open_from(path));
    const char *before = execute(json("{'command':'config'}"));
    write_config("pool.json", "\"max_waiters\":6,\n,");
    assert_refused(reload, "config", "pool.json: line 2");
    write_config("pool.json", json("'max_waiters':6,'maxPoolSize':0"));
    assert_refused(reload, "bad_argument", "pool.json: maximum_pool_size");
    write_config("pool.json", json("'max_waiters':6,'read_only':true"));
    assert_refused(reload, "bad_argument", "read_only");
    unlink(path);
    assert_refused(reload, "config", "No such file");
    cr_assert_eq(mkfifo(path, 0600), 0);
    assert_refused(reload, "config", "regular file");
    cr_assert_str_eq(execute(json("{'command':'config'}")), before);
}

Test(config_file, reload_needs_a_file)
{
    shop("shop");
    assert_refused(json("{'command':'reload'}"), "config", "not opened from a configuration file");
}

Test(config_file, reload_survives_a_change_of_directory_and_follows_a_new_link)
{
    cr_assert_eq(chdir(scratch_dir()), 0);
    cr_assert_eq(symlink(write_config("1.json", json("'max_waiters':1")), "pool.json"), 0);
    keep(open_from("pool.json"));
    cr_assert_eq(unlink("pool.json"), 0);
    cr_assert_eq(symlink(write_config("2.json", json("'max_waiters':2")), "pool.json"), 0);
    cr_assert_eq(chdir("/"), 0);
    cr_assert_eq(number_of(ask(json("{'command':'reload'}")), "max_waiters"), 2);
}
