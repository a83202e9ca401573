/* The workloads' SQL on SQLite's own interface. */
#ifndef BENCH_PLAIN_SQLITE_H
#define BENCH_PLAIN_SQLITE_H

#include "common.h"

#include <sqlite3.h>
#include <string.h>

typedef sqlite3_stmt *statement_t;

typedef struct {
    sqlite3 *db;
    statement_t reader, writer, begin, commit;
} plain_t;

static inline statement_t prepare(sqlite3 *db, const char *sql)
{
    statement_t statement;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL))
        die(sqlite3_errmsg(db));
    return statement;
}

static inline void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

/* Takes libpool's URL, and honours its synchronous=normal. */
static inline plain_t open_plain(const char *url)
{
    url += strlen("sqlite://");
    char *path = strndup(url, strcspn(url, "?"));
    const char *pragma = strstr(url, "synchronous=normal") ? "PRAGMA synchronous=normal" : "PRAGMA synchronous=full";
    sqlite3 *db;
    if (sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_busy_timeout(db, 5000) || sqlite3_exec(db, pragma, NULL, NULL, NULL))
        die(sqlite3_errmsg(db));
    free(path);
    return (plain_t){db, prepare(db, READ_SQL), prepare(db, WRITE_SQL), prepare(db, "BEGIN IMMEDIATE"),
                     prepare(db, "COMMIT")};
}

static inline bool run(statement_t statement)
{
    sqlite3_step(statement);
    return sqlite3_reset(statement) == SQLITE_OK;
}

static inline bool plain_read(statement_t reader, int id)
{
    sqlite3_bind_int(reader, 1, id);
    bool right = sqlite3_step(reader) == SQLITE_ROW && sqlite3_column_text(reader, 0)[0] == 'n' &&
                 sqlite3_column_int64(reader, 1) >= 0;
    return sqlite3_reset(reader) == SQLITE_OK && right;
}

static inline bool plain_read_and_update(const plain_t *plain, int id)
{
    sqlite3_bind_int(plain->writer, 1, id);
    return plain_read(plain->reader, id) && run(plain->writer);
}

#endif
