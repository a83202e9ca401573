#include "helpers.h"

#include <inttypes.h>
#include <stdlib.h>

enum { TELLERS = 12, CONNECTIONS = 6, SIGN_OF_LIFE = 100 };

node_t node_start(const char *options)
{
    node_t node = {.server = server_start(SERVER_MARIADB, options)};
    node.admins = open_pool(node.server.url, "maximum_pool_size", "1", "login_timeout", "20s", "pool_name",
                            format("admins-%u", node.server.port), NULL);
    node.admin = borrow(node.admins);
    return node;
}

void node_run(const node_t *node, const char *script)
{
    cr_assert(pool_script(node->admin, script) == POOL_OK, "%s: %s", script, pool_errmsg());
}

void node_found_bank(const node_t *node)
{
    assert_ok(bank_create_tables(node->admin));
    node_run(node, "CREATE USER teller IDENTIFIED BY 'first-password'; GRANT ALL ON shop.* TO teller");
}

int64_t node_transfers(const node_t *node)
{
    return query_int(node->admin, "SELECT COUNT(*) FROM transfers");
}

const char *node_host(const node_t *node)
{
    return format("127.0.0.1:%u", node->server.port);
}

const char *node_url(const node_t *node)
{
    return format("mysql://%s/shop", node_host(node));
}

void node_leave(node_t *node)
{
    assert_ok(pool_release(node->admin));
    pool_close(node->admins);
}

service_t service_start(const char *hosts)
{
    service_t service = {.pool = open_pool(format("mysql://teller:first-password@%s/shop", hosts), "pool_name", "bank",
                                           "maximum_pool_size", format("%d", CONNECTIONS), NULL)};
    service.bank = bank_open(service.pool, TELLERS, 1, NULL);
    service_await_transfers(&service);
    return service;
}

void service_await_transfers(const service_t *service)
{
    int64_t before = bank_count(service->bank, POOL_OK);
    wait_until(bank_count(service->bank, POOL_OK) > before + SIGN_OF_LIFE);
}

void service_stop(const service_t *service)
{
    bank_stop(service->bank);
    cr_assert_eq(bank_failures(service->bank), 0, "%" PRId64 " transfers failed, the first with %s",
                 bank_failures(service->bank), bank_first_failure(service->bank));
}

bank_audit_t service_audit(const service_t *service, const pool_conn_t *databases, size_t count)
{
    bank_audit_t audit;
    assert_ok(bank_audit(service->bank, databases, count, &audit));
    return audit;
}

void assert_exact(bank_audit_t audit)
{
    cr_assert(!audit.lost && !audit.repeated && !audit.unasked && !audit.unbalanced,
              "%" PRId64 " lost, %" PRId64 " repeated, %" PRId64 " unasked, %" PRId64 " accounts unbalanced",
              audit.lost, audit.repeated, audit.unasked, audit.unbalanced);
}

void service_free(service_t *service)
{
    bank_free(service->bank);
    pool_close(service->pool);
}

void assert_reply(const char *request, const char *part)
{
    char *json = format("{'pool':'bank',%s}", request);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    char *reply = pool_admin_execute(json);
    assert_contains(reply, part);
    cr_assert_null(strstr(reply, "-password"), "a password shows in %s", reply);
    free(reply);
}
