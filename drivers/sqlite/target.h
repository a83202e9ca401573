/* What a URL names: a database, and how to open it. */
#ifndef LIBPOOL_SQLITE_TARGET_H
#define LIBPOOL_SQLITE_TARGET_H

#include "pool_driver.h"
#include "queue.h"

#include <sqlite3.h>

/* Shared by the successive targets of one pool that name the same database. */
typedef struct database {
    atomic_uint references;
    char *spelling; /* as in the URL */
    char *path;     /* absolute; for memory, a name that is unique in the process */
    bool in_memory;
    _Atomic(sqlite3 *) keeper; /* holds a memory database while no session does */
    atomic_bool has_strays;    /* a closed handle lives on in a statement that the program kept */
    bool inherited;            /* made before a fork, in another process */
    bool inherited_strays;
    queue_t writers;
    struct database *next_abandoned;
} database_t;

struct libpool_target {
    database_t *database;
    char journal_pragma[40];
    char synchronous_pragma[40];
    bool foreign_keys;
    bool read_only;
    int64_t busy_timeout; /* nanoseconds */
};

enum { PARAMETER_JOURNAL_MODE, PARAMETER_SYNCHRONOUS, PARAMETER_FOREIGN_KEYS, PARAMETER_BUSY_TIMEOUT, PARAMETER_COUNT };
extern const pool_parameter_t target_parameters[PARAMETER_COUNT];

pool_status_t target_new(const pool_target_spec_t *spec, pool_target_t **target, pool_error_t *error);
void target_free(pool_target_t *target);

/* For messages. */
const char *database_name(const database_t *database);

#endif
