/* Reading a statement's rows. */
#ifndef LIBPOOL_SQLITE_ROWS_H
#define LIBPOOL_SQLITE_ROWS_H

#include "statement.h"

/* Steps a statement that is at its first row to its end, and keeps the rows. Returns SQLITE_DONE or an error. */
int rows_store(prepared_t *statement);

pool_status_t rows_next(prepared_t *statement, const pool_value_t **row, pool_error_t *error);
const char *rows_column_name(prepared_t *statement, int column);
pool_status_t rows_finish(prepared_t *statement, pool_error_t *error);

#endif
