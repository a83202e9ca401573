/* Recognises an INSERT or REPLACE of one row whose text means the same with many rows. */
#ifndef LIBPOOL_MYSQL_INSERT_H
#define LIBPOOL_MYSQL_INSERT_H

#include "lexer.h"

typedef struct {
    const char *text;
    size_t size;
} span_t;

/* The statement is `head`, `row` and `tail`. `table` and `columns` are parts of `head`. */
typedef struct {
    span_t head, row, tail;
    span_t table;
    span_t columns; /* without parentheses; empty if the statement lists none */
    dialect_t dialect;
    size_t row_tokens;
    bool ignores, updates; /* it has IGNORE; it has ON DUPLICATE KEY UPDATE */
} insert_t;

bool insert_parse(const char *sql, dialect_t dialect, insert_t *insert);

typedef enum { SOURCE_ARGUMENT, SOURCE_DEFAULT, SOURCE_EXPRESSION } source_t;

/* Where the row's value for a column comes from. NULL counts as the default. Both numbers start at 0. */
source_t insert_source(const insert_t *insert, size_t column, size_t *argument);

#endif
