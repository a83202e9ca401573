/* What the core gives the driver: a way to describe failures. */
#ifndef LIBPOOL_SQLITE_HOST_H
#define LIBPOOL_SQLITE_HOST_H

#include "pool_driver.h"

extern const pool_host_t *core;

/* A failure that is the driver's own and not SQLite's. */
#define REFUSE(error, status, ...) (core->fail(error, status, NULL, 0, __VA_ARGS__), status)

pool_status_t error_no_memory(pool_error_t *error);

#endif
