/* What the core gives the driver: a way to describe failures. */
#include "host.h"

#include <sqlite3.h>

const pool_host_t *core;

pool_status_t error_no_memory(pool_error_t *error)
{
    return core->fail(error, POOL_NOMEM, "HY001", SQLITE_NOMEM, "out of memory");
}
