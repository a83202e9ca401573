/* Running one statement for many rows. */
#ifndef LIBPOOL_SQLITE_BATCH_H
#define LIBPOOL_SQLITE_BATCH_H

#include "pool_driver.h"

pool_status_t batch_execute(pool_session_t *session, const pool_batch_t *batch, pool_outcome_t *outcome,
                            pool_error_t *error);

#endif
