/* SQLite's result codes as the pool's errors. */
#ifndef LIBPOOL_SQLITE_ERRORS_H
#define LIBPOOL_SQLITE_ERRORS_H

#include "pool_driver.h"

extern const pool_host_t *core;

/* A failure that is the driver's own and not SQLite's. */
#define REFUSE(error, status, ...) (core->fail(error, status, NULL, 0, __VA_ARGS__), status)

static inline int primary_code(int code)
{
    return code & 0xff;
}

pool_status_t error_no_memory(pool_error_t *error);
/* Call these before anything else is done with the handle, which holds the message. */
__attribute__((cold)) pool_status_t error_from_code(pool_session_t *session, int code, pool_error_t *error);
pool_status_t error_from_open(pool_session_t *session, int code, pool_error_t *error);

#endif
