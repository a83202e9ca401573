/* What a URL names: a database, and how to open it. */
#include "target.h"

#include "errors.h"
#include "fork.h"
#include "memory.h"
#include "monotonic.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define URL_FORMS "write sqlite:FILE for a relative path, sqlite:///FOLDER/FILE for an absolute one, or sqlite::memory:"

static const char *const journal_modes[] = {"wal", "delete", "truncate", "persist", "memory", "off", NULL};
static const char *const synchronous_levels[] = {"off", "normal", "full", "extra", NULL};

const pool_parameter_t target_parameters[PARAMETER_COUNT] = {
    [PARAMETER_JOURNAL_MODE] = {"journal_mode", POOL_PARAMETER_CHOICE, "wal", journal_modes},
    [PARAMETER_SYNCHRONOUS] = {"synchronous", POOL_PARAMETER_CHOICE, "full", synchronous_levels},
    [PARAMETER_FOREIGN_KEYS] = {"foreign_keys", POOL_PARAMETER_BOOLEAN, "true", NULL},
    [PARAMETER_BUSY_TIMEOUT] = {"busy_timeout", POOL_PARAMETER_DURATION, "5000", NULL},
};

const char *database_name(const database_t *database)
{
    return database->in_memory ? ":memory:" : database->path;
}

/* Taking it for a file would silently keep what was meant to vanish, so near misses count too. */
static bool names_memory(const char *spelling)
{
    return strcasecmp(spelling + (spelling[0] == '/'), ":memory:") == 0;
}

/* NULL, with errno, on failure. */
static char *absolute_path(const char *path)
{
    if (path[0] == '/')
        return strdup(path);
    char *folder = getcwd(NULL, 0);
    char *joined = NULL;
    if (folder && asprintf(&joined, "%s/%s", folder[1] ? folder : "", path) < 0)
        joined = NULL;
    free(folder);
    return joined;
}

static void database_release(database_t *database)
{
    if (!database || --database->references > 0)
        return;
    if (database->inherited && database->keeper) {
        fork_keep(database);
        return;
    }
    if (database->keeper)
        sqlite3_close(database->keeper);
    queue_destroy(&database->writers);
    free(database->spelling);
    free(database->path);
    free(database);
}

static database_t *database_new(const char *spelling)
{
    database_t *database = calloc(1, sizeof *database);
    if (!database)
        return NULL;
    database->references = 1;
    database->in_memory = names_memory(spelling);
    queue_init(&database->writers);
    database->spelling = strdup(spelling);
    if (database->spelling)
        database->path = database->in_memory ? memory_new_name() : absolute_path(spelling);
    if (database->path)
        return database;
    database_release(database);
    return NULL;
}

/* An unchanged relative path goes on naming the same file, wherever the program has moved since. */
static database_t *database_for(const char *spelling, database_t *previous)
{
    if (!previous || strcmp(previous->spelling, spelling) != 0) {
        database_t *fresh = database_new(spelling);
        if (!fresh || !previous || strcmp(database_name(fresh), database_name(previous)) != 0)
            return fresh;
        database_release(fresh);
    }
    previous->references++;
    return previous;
}

pool_status_t target_new(const pool_target_spec_t *spec, pool_target_t **target, pool_error_t *error)
{
    if (spec->host_count > 0)
        return REFUSE(error, POOL_CONFIG, "what follows sqlite:// is read as a host, and SQLite has none; " URL_FORMS);
    if (!spec->path[0])
        return REFUSE(error, POOL_CONFIG, "the URL names no database; " URL_FORMS);
    if (strncmp(spec->path, "file:", strlen("file:")) == 0)
        return REFUSE(error, POOL_CONFIG, "SQLite's own file: names are not supported; " URL_FORMS);

    database_t *database = database_for(spec->path, spec->previous ? spec->previous->database : NULL);
    if (!database && errno != ENOMEM)
        return REFUSE(error, POOL_SYSTEM, "cannot find the current folder for %s: %s", spec->path, strerror(errno));
    pool_target_t *made = database ? calloc(1, sizeof *made) : NULL;
    if (!made) {
        database_release(database);
        return error_no_memory(error);
    }
    const char *const *values = spec->parameters;
    made->database = database;
    made->read_only = spec->read_only;
    made->foreign_keys = strcmp(values[PARAMETER_FOREIGN_KEYS], "true") == 0;
    made->busy_timeout = strtoll(values[PARAMETER_BUSY_TIMEOUT], NULL, 10) * MILLISECOND;
    snprintf(made->journal_pragma, sizeof made->journal_pragma, "PRAGMA journal_mode=%s",
             values[PARAMETER_JOURNAL_MODE]);
    snprintf(made->synchronous_pragma, sizeof made->synchronous_pragma, "PRAGMA synchronous=%s",
             values[PARAMETER_SYNCHRONOUS]);
    *target = made;
    return POOL_OK;
}

void target_free(pool_target_t *target)
{
    database_release(target->database);
    free(target);
}
