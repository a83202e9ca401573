/* Runs one test on each kind of database, and says the few things that their dialects cannot share. */
#ifndef TESTS_SQL_TARGET_H
#define TESTS_SQL_TARGET_H

#include "support/support.h"

typedef enum { TARGET_FILE, TARGET_MEMORY, TARGET_MARIADB, TARGET_MYSQL } target_kind_t;

/* The running test's database. It starts with: item (id: generated key, name: unique, n: not negative). */
extern const char *target_url;
extern target_kind_t target_kind;
extern pool_t *target_pool; /* of at most 4 connections */

/* The body gets `conn`, on loan from target_pool; it may release it. */
#define ON_EACH_TARGET(name) \
    TARGET_BODY_(name);      \
    SQLITE_TESTS_(name) SERVER_TESTS_(name) TARGET_BODY_(name)
#define ON_SQLITE(name) \
    TARGET_BODY_(name); \
    SQLITE_TESTS_(name) TARGET_BODY_(name)
#define ON_SERVERS(name) \
    TARGET_BODY_(name);  \
    SERVER_TESTS_(name) TARGET_BODY_(name)

#define TARGET_BODY_(name) static void name(pool_conn_t conn)
#define TARGET_TEST_(suite, kind, name) \
    Test(suite, name)                   \
    {                                   \
        run_on_target(kind, name);      \
    }
#define SQLITE_TESTS_(name) \
    TARGET_TEST_(sqlite_file, TARGET_FILE, name) TARGET_TEST_(sqlite_memory, TARGET_MEMORY, name)
#define SERVER_TESTS_(name) TARGET_TEST_(mariadb, TARGET_MARIADB, name) TARGET_TEST_(mysql, TARGET_MYSQL, name)

void run_on_target(target_kind_t kind, void (*body)(pool_conn_t conn));

bool on_sqlite(void);
const char *dialect(const char *sqlite, const char *mysql);
/* SQLite's target_url, with a short wait for locks. */
const char *impatient_url(void);
/* The one in a server's target_url. */
const char *target_password(void);
/* The next number below `bound` from a seeded sequence that is the same on every system. */
int random_below(unsigned *state, int bound);

#define run(conn, sql) assert_ok(pool_exec(conn, sql, POOL_NO_ARGS))

/* pool_script() as a transaction's function. */
pool_status_t run_script(pool_conn_t conn, void *sql);
pool_status_t add_item(pool_conn_t conn, int64_t id);
int64_t count_items(pool_conn_t conn);
/* Rows that stand at their first. */
pool_rows_t one_row(pool_conn_t conn, const char *sql, pool_args_t args);

/* Makes the table `thousand`, whose column i runs from 0 to 999. */
void create_thousand(pool_conn_t conn);
/* With that table: a query that computes for hours before its only row. */
#define ENDLESS_QUERY "SELECT sum(a.i + b.i + c.i + d.i) FROM thousand a, thousand b, thousand c, thousand d"

#endif
