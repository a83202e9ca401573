/* Reading a statement's rows. */
#ifndef LIBPOOL_SQLITE_ROWS_H
#define LIBPOOL_SQLITE_ROWS_H

#include "statement.h"

/* Keeps up to `limit` rows of a statement that stands at its first. Returns what its last step gave. */
int rows_store(prepared_t *statement, size_t limit);

pool_status_t rows_next(prepared_t *statement, const pool_value_t **row, pool_error_t *error);
const char *rows_column_name(prepared_t *statement, int column);
pool_status_t rows_finish(prepared_t *statement, pool_error_t *error);

#endif
