/* What a URL names: a database, and how to open it. */
#ifndef LIBPOOL_SQLITE_TARGET_H
#define LIBPOOL_SQLITE_TARGET_H

#include "database.h"
#include "pool_driver.h"

struct libpool_target {
    database_t *database;
    char journal_pragma[40];
    char synchronous_pragma[40];
    bool uses_wal;
    bool foreign_keys;
    bool read_only;
    int64_t busy_timeout; /* nanoseconds */
    int64_t wal_limit;    /* bytes, or 0 */
};

enum {
    PARAMETER_JOURNAL_MODE,
    PARAMETER_SYNCHRONOUS,
    PARAMETER_FOREIGN_KEYS,
    PARAMETER_BUSY_TIMEOUT,
    PARAMETER_WAL_LIMIT,
    PARAMETER_COUNT
};
extern const pool_parameter_t target_parameters[PARAMETER_COUNT];

pool_status_t target_new(const pool_target_spec_t *spec, pool_target_t **target, pool_error_t *error);
void target_free(pool_target_t *target);

#endif
