/* Runs one statement for many rows: as INSERTs of many rows where those store the same, and else in a loop.
 *
 * A statement with many rows differs from single ones, and each difference is avoided here:
 * - A table without transactions adjusts a bad value in a later row. Only InnoDB's rows are joined.
 * - Outside strict mode, NULL for a NOT NULL column is only a warning. A column's first NULL goes alone.
 * - It reserves a key for every row, and wastes those that it does not use. Joined rows all need one, or none does.
 * - It reports its first key, not its last. The last row goes alone. */
#include "dialect.h"
#include "insert.h"

enum {
    FEWEST_TO_JOIN = 8, /* fewer rows do not pay for the questions about their table */
    SHORTEST_RUN = 4,
    /* A joined statement must stay small enough for the cache to keep it. */
    MOST_ARGUMENTS = 3000,
    MOST_TOKENS = 9000,
    MOST_BYTES = 1024 * 1024,
    NULL_REFUSED = 1048,
};

#define NO_KEY SIZE_MAX

typedef struct {
    pool_session_t *session;
    const pool_batch_t *batch;
    pool_error_t *error;
    pool_outcome_t total;

    bool joins; /* the rest is set only then */
    insert_t insert;
    size_t key;       /* the argument that goes into an AUTO_INCREMENT column, or NO_KEY */
    bool *takes_null; /* for each argument, whether a row that went alone had NULL there */
    buffer_t sql;     /* for `sql_rows` rows */
    size_t sql_rows;
} progress_t;

static const pool_value_t *row_at(const pool_batch_t *batch, size_t row)
{
    return batch->columns > 0 ? batch->values + row * batch->columns : NULL;
}

static pool_status_t execute_rows(progress_t *progress, const char *sql, size_t first, size_t count)
{
    enum { STATEMENTS_IN_USE = 2 };
    const pool_batch_t *batch = progress->batch;
    bool more_follow = first + count < batch->rows;
    pool_statement_t request = {
        .size = sizeof request,
        .sql = sql,
        .args = {row_at(batch, first), count * batch->columns},
        .cache_size = more_follow && batch->cache_size < STATEMENTS_IN_USE ? STATEMENTS_IN_USE : batch->cache_size,
    };
    pool_outcome_t *total = &progress->total;
    int64_t before = total->changes;
    total->changes = 0;
    pool_status_t status = session_check_interrupt(progress->session, progress->error);
    if (status == POOL_OK)
        status = session_execute(progress->session, &request, total, progress->error);
    total->changes += before;
    return status;
}

static pool_status_t run_singly(progress_t *progress, size_t first, size_t count)
{
    const pool_batch_t *batch = progress->batch;
    for (size_t row = first; row < first + count; row++) {
        pool_status_t status = execute_rows(progress, batch->sql, row, 1);
        if (status != POOL_OK) {
            progress->total.failed_row = row + 1;
            return status;
        }
        for (size_t i = 0; progress->takes_null && i < batch->columns; i++)
            progress->takes_null[i] |= row_at(batch, row)[i].type == POOL_NULL;
    }
    return POOL_OK;
}

/* Whether the server only turned one statement down, and the transaction goes on. */
static bool was_refused(const pool_session_t *session, pool_status_t status)
{
    return (status == POOL_SQL || status == POOL_CONSTRAINT) && !session->was_killed &&
           !(session->state & POOL_SESSION_BROKEN) && (session->server_status & SERVER_STATUS_IN_TRANS);
}

static bool append_text(buffer_t *sql, const char *text)
{
    return buffer_append(sql, text, strlen(text));
}

static bool append_span(buffer_t *sql, span_t span)
{
    return buffer_append(sql, span.text, span.size);
}

/* Runs `start`, `middle`, `from`, the table's name and `end` as one query. */
static pool_status_t ask_about_table(progress_t *progress, const char *start, span_t middle, const char *from,
                                     const char *end, rows_t *rows)
{
    buffer_t *sql = &progress->sql;
    sql->size = 0;
    if (!append_text(sql, start) || !append_span(sql, middle) || !append_text(sql, from) ||
        !append_span(sql, progress->insert.table) || !buffer_append(sql, end, strlen(end) + 1))
        return out_of_memory(progress->error);
    pool_status_t status = session_run_as(progress->session, sql->data, SQL_READS, rows, progress->error);
    return status == POOL_OK && rows->incomplete ? out_of_memory(progress->error) : status;
}

/* Finds out which argument, if any, is the table's generated key. */
static pool_status_t find_key(progress_t *progress)
{
    const insert_t *insert = &progress->insert;
    rows_t rows = {0};
    span_t columns = insert->columns.size > 0 ? insert->columns : (span_t){"*", 1};
    pool_status_t status = ask_about_table(progress, "SELECT ", columns, " FROM ", " LIMIT 0", &rows);
    source_t source = SOURCE_DEFAULT;
    size_t argument = NO_KEY;
    for (size_t i = 0; status == POOL_OK && i < rows.columns; i++)
        if (rows_column(&rows, i)->flags & AUTO_INCREMENT_FLAG)
            source = insert_source(insert, i, &argument);
    progress->key = source == SOURCE_ARGUMENT ? argument : NO_KEY;
    progress->joins = source == SOURCE_ARGUMENT || (source == SOURCE_DEFAULT && !insert->ignores && !insert->updates);
    rows_free(&rows);
    return status;
}

/* Comes after the first row, whose metadata lock keeps the table as it is until the transaction ends. */
static pool_status_t decide_on_joining(progress_t *progress)
{
    enum { DEFINITION = 1, COLUMNS_FOR_A_TABLE };
    rows_t rows = {0};
    pool_status_t status = ask_about_table(progress, "SHOW CREATE TABLE ", (span_t){"", 0}, "", "", &rows);
    const pool_value_t *row = status == POOL_OK && rows.columns == COLUMNS_FOR_A_TABLE ? rows_take(&rows) : NULL;
    const char *definition = row ? text_of(&row[DEFINITION]) : "";
    progress->joins = strstr(definition, "\n) ENGINE=InnoDB") || strstr(definition, "*/ ENGINE=InnoDB");
    /* Despite IGNORE, MariaDB fails a single row that breaks a CHECK. It passes over one among several. */
    if (progress->insert.ignores && progress->session->server.mariadb && strstr(definition, " CHECK ("))
        progress->joins = false;
    if (progress->joins && strstr(definition, " AUTO_INCREMENT"))
        status = find_key(progress);
    rows_free(&rows);
    progress->joins &= status == POOL_OK;
    /* An account may have the right to insert, and not to ask. */
    return was_refused(progress->session, status) ? POOL_OK : status;
}

typedef enum { KEY_GIVEN, KEY_NULL, KEY_ZERO, KEY_UNCLEAR } key_kind_t;

/* Zero asks for a new key or not, depending on the SQL mode. */
static key_kind_t key_kind(const progress_t *progress, const pool_value_t *row)
{
    if (progress->key == NO_KEY)
        return KEY_GIVEN;
    const pool_value_t *key = &row[progress->key];
    if (key->type == POOL_INT && key->as.integer > 0)
        return KEY_GIVEN;
    if (key->type == POOL_TEXT && key->size > 0) {
        const char *text = key->as.bytes;
        size_t digits = 0;
        while (digits < key->size && text[digits] >= '0' && text[digits] <= '9')
            digits++;
        return digits == key->size && text[0] != '0' ? KEY_GIVEN : KEY_UNCLEAR;
    }
    if (progress->insert.ignores || progress->insert.updates)
        return KEY_UNCLEAR;
    return key->type == POOL_NULL ? KEY_NULL : key->type == POOL_INT && key->as.integer == 0 ? KEY_ZERO : KEY_UNCLEAR;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Takes the row's size from `*room`. False if it does not fit, or must go alone. */
static bool admit_row(const progress_t *progress, const pool_value_t *row, size_t *room)
{
    enum { PER_VALUE = 16 };
    size_t size = progress->insert.row.size;
    for (size_t i = 0; i < progress->batch->columns; i++) {
        if (row[i].type == POOL_NULL && !progress->takes_null[i])
            return false;
        size += PER_VALUE + (row[i].type >= POOL_TEXT ? smaller(row[i].size, MOST_BYTES) : 0);
    }
    if (size > *room)
        return false;
    *room -= size;
    return true;
}

/* How many rows from `first` on go into one statement. */
static size_t measure_run(const progress_t *progress, size_t first)
{
    const pool_batch_t *batch = progress->batch;
    size_t most = smaller(MOST_ARGUMENTS / batch->columns, MOST_TOKENS / (progress->insert.row_tokens + 2));
    most = smaller(most, batch->rows - 1 - first);
    /* Arguments that have to be sent as text can take twice their size. */
    size_t room = smaller(MOST_BYTES, progress->session->server.max_packet / 4), count = 0;
    key_kind_t kind = key_kind(progress, row_at(batch, first));
    while (count < most && kind != KEY_UNCLEAR && key_kind(progress, row_at(batch, first + count)) == kind &&
           admit_row(progress, row_at(batch, first + count), &room))
        count++;
    /* Each length is a statement to prepare, so runs that the data cuts short come in powers of two. */
    while (count < most && (count & (count - 1)))
        count &= count - 1;
    return count < SHORTEST_RUN ? 1 : count;
}

static bool write_sql(progress_t *progress, size_t rows)
{
    const insert_t *insert = &progress->insert;
    buffer_t *sql = &progress->sql;
    sql->size = 0;
    bool written = append_span(sql, insert->head);
    for (size_t i = 0; written && i < rows; i++)
        written = append_text(sql, i > 0 ? "," : " ") && append_span(sql, insert->row);
    progress->sql_rows = rows;
    return written && append_span(sql, insert->tail) && buffer_append(sql, "", 1);
}

/* A NULL can also come from a function or a trigger. A single statement would have failed on it. */
static pool_status_t check_warnings(progress_t *progress)
{
    enum { CODE = 1, MESSAGE };
    pool_session_t *session = progress->session;
    if (progress->insert.ignores || mysql_warning_count(session->mysql) == 0)
        return POOL_OK;
    rows_t rows = {0};
    pool_status_t status = session_run_as(session, "SHOW WARNINGS LIMIT 65535", SQL_READS, &rows, progress->error);
    if (status == POOL_OK && rows.incomplete)
        status = out_of_memory(progress->error);
    for (const pool_value_t *row; status == POOL_OK && (row = rows_take(&rows));)
        if (row[CODE].as.integer == NULL_REFUSED)
            status = session_report(session, progress->error, POOL_CONSTRAINT, "23000", NULL_REFUSED,
                                    text_of(&row[MESSAGE]));
    rows_free(&rows);
    return status;
}

static pool_status_t run_joined(progress_t *progress, size_t first, size_t count)
{
    if (count != progress->sql_rows && !write_sql(progress, count))
        return out_of_memory(progress->error);
    pool_status_t status = execute_rows(progress, progress->sql.data, first, count);
    if (status == POOL_OK)
        return check_warnings(progress);
    if (!was_refused(progress->session, status))
        return status;
    /* The server has undone the statement. Row by row, the failure comes again, and shows whose it is. */
    progress->joins = false;
    return run_singly(progress, first, count);
}

static pool_status_t run_batch(progress_t *progress)
{
    const pool_batch_t *batch = progress->batch;
    bool may_join =
        batch->rows >= FEWEST_TO_JOIN && batch->columns > 0 && batch->columns <= MOST_ARGUMENTS / SHORTEST_RUN;
    if (may_join && !(progress->takes_null = calloc(batch->columns, sizeof(bool))))
        return out_of_memory(progress->error);
    pool_status_t status = run_singly(progress, 0, 1);
    if (status == POOL_OK && may_join && insert_parse(batch->sql, dialect_of(progress->session), &progress->insert))
        status = decide_on_joining(progress);
    for (size_t row = 1, count; status == POOL_OK && row < batch->rows; row += count) {
        count = progress->joins ? measure_run(progress, row) : 1;
        status = count > 1 ? run_joined(progress, row, count) : run_singly(progress, row, 1);
    }
    return status;
}

pool_status_t session_execute_batch(pool_session_t *session, const pool_batch_t *batch, pool_outcome_t *outcome,
                                    pool_error_t *error)
{
    progress_t progress = {session, batch, error, .total = *outcome, .key = NO_KEY};
    progress.total.changes = 0;
    bool was_nested = session->mode.nested;
    session->mode.nested = true;
    pool_status_t status = run_batch(&progress);
    session->mode.nested = was_nested;
    outcome->cache_misses = progress.total.cache_misses;
    outcome->failed_row = progress.total.failed_row;
    if (status == POOL_OK) {
        outcome->changes = progress.total.changes;
        outcome->last_insert_id = progress.total.last_insert_id;
    }
    free(progress.takes_null);
    buffer_free(&progress.sql);
    return status;
}
