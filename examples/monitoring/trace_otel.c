/* Prints each borrow, statement and release as a line of JSON, with OpenTelemetry's attribute names. */
#include <inttypes.h>
#include <pool.h>
#include <stdio.h>
#include <stdlib.h>

/* Leaves out a text that is NULL or empty. */
static void put_attribute(FILE *out, const char *name, const char *text)
{
    if (!text || !*text)
        return;
    fprintf(out, ",\"%s\":\"", name);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            fprintf(out, "\\u%04x", (unsigned)*text);
        else
            putc(*text, out);
    }
    putc('"', out);
}

static void print_span(void *out, const pool_trace_t *trace)
{
    static const char *const names[] = {
        [POOL_TRACE_BORROW] = "borrow", [POOL_TRACE_STATEMENT] = "statement", [POOL_TRACE_RELEASE] = "loan"};
    if (trace->kind > POOL_TRACE_RELEASE)
        return; /* a later release may have more kinds */

    flockfile(out); /* several threads may be here at once */
    fprintf(out, "{\"name\":\"%s\",\"duration_ns\":%" PRId64, names[trace->kind], trace->duration_ns);
    put_attribute(out, "db.client.connection.pool.name", trace->pool_name);
    put_attribute(out, "server.address", trace->host);
    /* The text never has the arguments. A program that writes secrets into its SQL should leave it out. */
    put_attribute(out, "db.query.text", trace->sql);
    if (trace->kind == POOL_TRACE_STATEMENT)
        fprintf(out, ",\"db.response.returned_rows\":%" PRId64, trace->rows);
    if (trace->status != POOL_OK) {
        put_attribute(out, "error.type", pool_status_name(trace->status));
        put_attribute(out, "db.response.status_code", pool_sqlstate());
    }
    put_attribute(out, "libpool.site", trace->site);
    put_attribute(out, "libpool.tag", trace->tag);
    fputs("}\n", out);
    funlockfile(out);
}

static pool_status_t add_order(pool_conn_t conn, void *customer)
{
    pool_status_t status = pool_script(conn, "CREATE TABLE IF NOT EXISTS \"order\" (customer TEXT UNIQUE)");
    if (status != POOL_OK)
        return status;
    return pool_exec(conn, "INSERT INTO \"order\" VALUES (?)", POOL_ARGS(pool_text(customer)));
}

int main(void)
{
    pool_set_trace(print_span, stdout);
    pool_t *pool;
    if (pool_open_url("sqlite::memory:?pool_name=shop", &pool) != POOL_OK) {
        fprintf(stderr, "trace_otel: %s\n", pool_errmsg());
        return EXIT_FAILURE;
    }
    /* The second order breaks the constraint, to show a failure too. */
    char customer[] = "Ada";
    pool_status_t first = pool_transact_with(pool, POOL_REQUEST(.tag = "POST /orders"), add_order, customer);
    pool_status_t second = pool_transact_with(pool, POOL_REQUEST(.tag = "POST /orders"), add_order, customer);
    pool_close(pool);
    return first == POOL_OK && second == POOL_CONSTRAINT ? EXIT_SUCCESS : EXIT_FAILURE;
}
