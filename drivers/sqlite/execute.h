/* Running statements and scripts. */
#ifndef LIBPOOL_SQLITE_EXECUTE_H
#define LIBPOOL_SQLITE_EXECUTE_H

#include "pool_driver.h"

pool_status_t execute_statement(pool_session_t *session, const pool_statement_t *request, pool_outcome_t *outcome,
                                pool_error_t *error);
pool_status_t execute_script(pool_session_t *session, const char *sql, pool_outcome_t *outcome, pool_error_t *error);

#endif
