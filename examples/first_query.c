/* Opens a pool, borrows a connection and reads rows. Usage: first_query [URL] */
#include <pool.h>
#include <stdio.h>

static pool_status_t print_planets(pool_t *pool)
{
    POOL_AUTO pool_conn_t conn = POOL_CONN_INIT; /* released on every return */
    pool_status_t status = pool_acquire(pool, &conn);
    if (status != POOL_OK)
        return status;

    status = pool_script(conn, "CREATE TEMPORARY TABLE planet (name TEXT, moons INTEGER);"
                               "INSERT INTO planet VALUES ('Venus', 0), ('Earth', 1), ('Mars', 2)");
    if (status != POOL_OK)
        return status;

    pool_rows_t rows;
    status = pool_query(conn, "SELECT name, moons FROM planet WHERE moons >= ? ORDER BY moons", POOL_ARGS(pool_int(1)),
                        &rows);
    if (status != POOL_OK)
        return status;
    while (pool_rows_next(rows))
        printf("%s has %lld\n", pool_rows_text(rows, 0), (long long)pool_rows_int(rows, 1));
    return pool_rows_close(rows); /* tells an error from the end of the rows */
}

int main(int argc, char **argv)
{
    pool_t *pool = NULL;
    pool_status_t status = pool_open_url(argc > 1 ? argv[1] : "sqlite::memory:", &pool);
    if (status == POOL_OK)
        status = print_planets(pool);
    if (status != POOL_OK)
        fprintf(stderr, "first_query: %s\n", pool_errmsg());
    pool_close(pool);
    return status != POOL_OK;
}
