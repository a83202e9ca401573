/* The cookbook's recipes do what it says. */
#include "cookbook.h"

#include "target.h"

static void *migrate_target(void *arg)
{
    assert_ok(migrate(target_pool));
    return arg;
}

ON_EACH_TARGET(cookbook_migrations_run_once_although_two_start_together)
{
    pthread_t other;
    cr_assert_eq(pthread_create(&other, NULL, migrate_target, NULL), 0);
    migrate_target(NULL);
    pthread_join(other, NULL);
    migrate_target(NULL);
    cr_assert_eq(query_int(conn, "SELECT count(*) FROM migrations"), 2);
    cr_assert_eq(query_int(conn, "SELECT count(cents) FROM products"), 0);
}

ON_EACH_TARGET(cookbook_loads_deletes_and_looks_up)
{
    enum { PRODUCTS = 1201, DELETED = 35 };
    const char *names[PRODUCTS];
    for (int i = 0; i < PRODUCTS; i++)
        names[i] = i == 1 ? NULL : i < PRODUCTS - 1 ? "it's" : "last";
    run(conn, "CREATE TABLE products (id BIGINT PRIMARY KEY, name VARCHAR(80))");
    run(conn, "INSERT INTO products (id) VALUES (1100)");
    assert_status(load_products(target_pool, names, PRODUCTS), POOL_CONSTRAINT);
    cr_assert_eq(query_int(conn, "SELECT count(*) FROM products"), 1);
    assert_ok(delete_products(target_pool, &(int64_t){1100}, 1));
    assert_ok(load_products(target_pool, names, PRODUCTS));

    int64_t odd[DELETED];
    for (int i = 0; i < DELETED; i++)
        odd[i] = 2 * i + 1;
    assert_ok(delete_products(target_pool, odd, DELETED));
    assert_ok(delete_products(target_pool, NULL, 0));
    cr_assert_eq(query_int(conn, "SELECT count(*) FROM products"), PRODUCTS - DELETED);

    const struct {
        int64_t id;
        bool found;
        const char *name;
    } lookups[] = {{4, true, "it's"}, {2, true, ""}, {PRODUCTS, true, "last"}, {2 * DELETED - 1, false, ""}};
    for (size_t i = 0; i < sizeof lookups / sizeof *lookups; i++) {
        char name[8];
        bool found;
        assert_ok(product_name(target_pool, lookups[i].id, name, sizeof name, &found));
        cr_assert_eq(found, lookups[i].found);
        cr_assert_str_eq(name, lookups[i].name);
    }
}

ON_EACH_TARGET(cookbook_keeps_dates_and_decimals_exact)
{
    run(conn, dialect("CREATE TABLE payments (paid_at TEXT, amount TEXT)",
                      "CREATE TABLE payments (paid_at DATETIME, amount DECIMAL(20, 2))"));
    assert_ok(record_payment(target_pool, 1709251199, "123456789012345678.90"));
    cr_assert_str_eq(query_text(conn, "SELECT paid_at FROM payments"), "2024-02-29 23:59:59");
    cr_assert_str_eq(query_text(conn, "SELECT amount FROM payments"), "123456789012345678.90");
}

ON_SQLITE(cookbook_function_survives_resets)
{
    (void)conn;
    pool_config_t *config = make_config("url", target_url, "maximum_pool_size", "1", "session_reset", "always", NULL);
    pool_t *pool;
    assert_ok(open_with_functions(config, &pool));
    pool_config_free(config);
    for (int i = 0; i < 3; i++) {
        POOL_AUTO pool_conn_t hooked = borrow(pool);
        cr_assert_str_eq(
            query_text(hooked,
                       "SELECT fnmatch('*.c', 'a.c') || fnmatch('*.c', 'lib/a.c') || typeof(fnmatch(NULL, ''))"),
            "10null");
    }
    pool_close(pool);
}

static const char *token;

char *fetch_token(const char *host, uint16_t port, const char *username)
{
    assert_contains(target_url, format("//%s:", username));
    assert_contains(target_url, format("@%s:%d/", host, port));
    return token ? strdup(token) : NULL;
}

ON_SERVERS(cookbook_logs_in_with_a_token)
{
    (void)conn;
    pool_config_t *config = make_config("url", target_url, "maximum_pool_size", "1", "password", "unused", NULL);
    pool_t *pool;
    assert_fails(open_with_tokens(config, &pool), POOL_CONNECT, "password hook");
    token = target_password();
    assert_ok(open_with_tokens(config, &pool));
    pool_config_free(config);
    pool_close(pool);
}
