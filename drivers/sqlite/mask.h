/* SQL with its literals hidden, for statistics and logs. */
#ifndef LIBPOOL_SQLITE_MASK_H
#define LIBPOOL_SQLITE_MASK_H

#include "pool_driver.h"

void mask_literals(pool_session_t *session, const char *sql, char *out, size_t size);

#endif
