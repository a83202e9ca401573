/* Writes a query's rows as CSV in constant memory, however many there are. Usage: export [URL [QUERY]] */
#include <pool.h>
#include <stdio.h>
#include <string.h>

#define SAMPLE                                                        \
    "SELECT 1 AS id, 'plain' AS note UNION ALL SELECT 2, 'a, \"b\"' " \
    "UNION ALL SELECT 3, '' UNION ALL SELECT 4, NULL"

/* Only SQL NULL goes without quotes. */
static void write_field(int column, const char *bytes, size_t size)
{
    if (column > 0)
        putchar(',');
    if (!bytes)
        return;
    putchar('"');
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '"')
            putchar('"');
        putchar(bytes[i]);
    }
    putchar('"');
}

static pool_status_t export_rows(pool_t *pool, const char *query)
{
    POOL_AUTO pool_conn_t conn = POOL_CONN_INIT;
    pool_rows_t rows;
    pool_status_t status = pool_acquire(pool, &conn);
    if (status == POOL_OK)
        status = pool_stream(conn, query, POOL_NO_ARGS, &rows);
    if (status != POOL_OK)
        return status;

    int columns = pool_rows_columns(rows);
    for (int column = 0; column < columns; column++) {
        const char *name = pool_rows_name(rows, column);
        write_field(column, name, name ? strlen(name) : 0);
    }
    putchar('\n');
    while (!ferror(stdout) && pool_rows_next(rows)) {
        for (int column = 0; column < columns; column++) {
            size_t size;
            const char *bytes = pool_rows_blob(rows, column, &size); /* a number comes as its digits */
            write_field(column, bytes, size);
        }
        putchar('\n');
    }
    return pool_rows_close(rows); /* an export that broke off is an error, not a shorter file */
}

int main(int argc, char **argv)
{
    pool_t *pool = NULL;
    pool_status_t status = pool_open_url(argc > 1 ? argv[1] : "sqlite::memory:", &pool);
    if (status == POOL_OK)
        status = export_rows(pool, argc > 2 ? argv[2] : SAMPLE);
    if (status != POOL_OK)
        fprintf(stderr, "export: %s\n", pool_errmsg());
    pool_close(pool);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("export");
        return 1;
    }
    return status != POOL_OK;
}
