/* Servers with a bank on them, and a service whose tellers keep it busy. */
#ifndef TESTS_CLUSTER_HELPERS_H
#define TESTS_CLUSTER_HELPERS_H

#include "support/bank.h"
#include "support/server.h"
#include "support/support.h"

/* A MariaDB server, and an administrator's connection to it. */
typedef struct {
    server_t server;
    pool_t *admins;
    pool_conn_t admin;
} node_t;

node_t node_start(const char *options);
void node_run(const node_t *node, const char *script);
/* Makes the bank's tables, and the account teller, which unlike app is bound by read_only. */
void node_found_bank(const node_t *node);
int64_t node_transfers(const node_t *node);
/* These have no login, so that a switchover keeps the pool's own. */
const char *node_host(const node_t *node);
const char *node_url(const node_t *node);
void node_leave(node_t *node);

typedef struct {
    pool_t *pool;
    bank_t *bank;
} service_t;

/* Returns once transfers are going through. */
service_t service_start(const char *hosts);
void service_await_transfers(const service_t *service);
/* Asserts that no transfer failed, though some may have given POOL_COMMIT_UNKNOWN. */
void service_stop(const service_t *service);
bank_audit_t service_audit(const service_t *service, const pool_conn_t *databases, size_t count);
/* Asserts that every acknowledged transfer is there exactly once. */
void assert_exact(bank_audit_t audit);
void service_free(service_t *service);

/* Sends an admin request, in which single quotes stand for double ones, and asserts on the reply. */
void assert_reply(const char *request, const char *part);
#define assert_done(request) assert_reply(request, "\"ok\":true")

#endif
