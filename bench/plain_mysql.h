/* The read workload on the MySQL client library's own interface. */
#ifndef BENCH_PLAIN_MYSQL_H
#define BENCH_PLAIN_MYSQL_H

#include "common.h"

#include <mysql.h>
#include <string.h>

typedef MYSQL_STMT *statement_t;

static inline statement_t prepare(MYSQL *db, const char *sql)
{
    statement_t statement = mysql_stmt_init(db);
    if (!statement || mysql_stmt_prepare(statement, sql, strlen(sql)))
        die(mysql_error(db));
    return statement;
}

static inline void finalize(void *statement)
{
    mysql_stmt_close(statement);
}

static inline bool plain_read(statement_t reader, int id)
{
    char name[64] = "";
    long long hits = -1;
    MYSQL_BIND in = {.buffer_type = MYSQL_TYPE_LONG, .buffer = &id};
    MYSQL_BIND out[] = {{.buffer_type = MYSQL_TYPE_STRING, .buffer = name, .buffer_length = sizeof name},
                        {.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = &hits}};
    bool fetched = !mysql_stmt_bind_param(reader, &in) && !mysql_stmt_execute(reader) &&
                   !mysql_stmt_bind_result(reader, out) && !mysql_stmt_fetch(reader);
    mysql_stmt_free_result(reader);
    return fetched && name[0] == 'n' && hits >= 0;
}

#endif
