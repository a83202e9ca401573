/* Runs one test on each kind of database, and says the few things that their dialects cannot share. */
#include "target.h"

#include "support/server.h"

TestSuite(sqlite_file, .timeout = 120);
TestSuite(sqlite_memory, .timeout = 120);
TestSuite(mariadb, .timeout = 120);
TestSuite(mysql, .timeout = 120);

const char *target_url;
target_kind_t target_kind;
pool_t *target_pool;

bool on_sqlite(void)
{
    return target_kind == TARGET_FILE || target_kind == TARGET_MEMORY;
}

const char *dialect(const char *sqlite, const char *mysql)
{
    return on_sqlite() ? sqlite : mysql;
}

const char *impatient_url(void)
{
    return format("%s&busy_timeout=20ms", target_url);
}

const char *target_password(void)
{
    return strrchr(format("%.*s", (int)strcspn(target_url, "@"), target_url), ':') + 1;
}

int random_below(unsigned *state, int bound)
{
    uint32_t mixed = *state += 0x9e3779b9u;
    mixed = (mixed ^ mixed >> 16) * 0x85ebca6bu;
    mixed = (mixed ^ mixed >> 13) * 0xc2b2ae35u;
    return (int)((mixed ^ mixed >> 16) % (unsigned)bound);
}

static const char *new_database(void)
{
    if (!on_sqlite())
        return server_database(target_kind == TARGET_MARIADB ? SERVER_MARIADB : SERVER_MYSQL);
#ifndef WITH_SQLITE
    cr_skip_test("the SQLite driver was not built");
#endif
    return target_kind == TARGET_FILE ? format("sqlite://%s/test.db?synchronous=off", scratch_dir())
                                      : "sqlite::memory:?synchronous=off";
}

void run_on_target(target_kind_t kind, void (*body)(pool_conn_t conn))
{
    target_kind = kind;
    target_url = new_database();
    target_pool = open_pool(target_url, "maximum_pool_size", "4", "minimum_idle", "0", NULL);
    pool_conn_t conn = borrow(target_pool);
    run(conn, format("CREATE TABLE item (id INTEGER PRIMARY KEY %s, name VARCHAR(40) UNIQUE, "
                     "n BIGINT NOT NULL DEFAULT 0 CHECK (n >= 0))",
                     dialect("", "AUTO_INCREMENT")));
    body(conn);
    pool_conn_cleanup(&conn);
    pool_close(target_pool);
}

pool_status_t run_script(pool_conn_t conn, void *sql)
{
    return pool_script(conn, sql);
}

pool_status_t add_item(pool_conn_t conn, int64_t id)
{
    return pool_exec(conn, "INSERT INTO item (id) VALUES (?)", POOL_ARGS(pool_int(id)));
}

int64_t count_items(pool_conn_t conn)
{
    return query_int(conn, "SELECT count(*) FROM item");
}

pool_rows_t one_row(pool_conn_t conn, const char *sql, pool_args_t args)
{
    pool_rows_t rows;
    cr_assert(pool_query(conn, sql, args, &rows) == POOL_OK, "%s: %s", sql, pool_errmsg());
    cr_assert(pool_rows_next(rows), "no row from %s: %s", sql, pool_errmsg());
    return rows;
}

void create_thousand(pool_conn_t conn)
{
    run(conn, "CREATE TABLE thousand (i INTEGER PRIMARY KEY)");
    run(conn, "INSERT INTO thousand WITH RECURSIVE up(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM up WHERE i < 999) "
              "SELECT i FROM up");
}
