/* One connection: opening, resetting and closing it. */
#include "session.h"

#include "effects.h"
#include "errors.h"
#include "fork.h"
#include "memory.h"
#include "monotonic.h"
#include "statement.h"
#include "transaction.h"
#include "waiting.h"

#include <stdlib.h>
#include <sys/stat.h>

pool_session_t *session_new(pool_target_t *target)
{
    pool_session_t *session = calloc(1, sizeof *session);
    if (!session)
        return NULL;
    session->target = target;
    session->cache.drop = statement_drop;
    sem_init(&session->waiter.bell, 0, 0);
    pthread_mutex_init(&session->db_lock, NULL);
    return session;
}

void session_free(pool_session_t *session)
{
    sem_destroy(&session->waiter.bell);
    pthread_mutex_destroy(&session->db_lock);
    names_clear(&session->quoted_columns);
    free(session);
}

static void set_handle(pool_session_t *session, sqlite3 *db)
{
    pthread_mutex_lock(&session->db_lock);
    session->db = db;
    pthread_mutex_unlock(&session->db_lock);
}

static int open_handle(pool_session_t *session)
{
    const pool_target_t *target = session->target;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE | SQLITE_OPEN_EXRESCODE;
    if (!target->read_only)
        flags |= SQLITE_OPEN_CREATE;
    sqlite3 *db = NULL;
    int code = target->database->in_memory ? memory_open(target->database, &db, flags)
                                           : sqlite3_open_v2(target->database->path, &db, flags, NULL);
    set_handle(session, db);
    return code;
}

/* Changing the mode upgrades a read lock, and there SQLite gives up without calling the busy handler. */
static int set_journal_mode(pool_session_t *session)
{
    int code;
    int tries = 0;
    do
        code = sqlite3_exec(session->db, session->target->journal_pragma, NULL, NULL, NULL);
    while (primary_code(code) == SQLITE_BUSY && waiting_pause(session, tries++));
    /* A file in a folder that cannot be written can still be read as it is. */
    return code == SQLITE_READONLY_DIRECTORY ? SQLITE_OK : code;
}

static int configure(pool_session_t *session)
{
    const pool_target_t *target = session->target;
    waiting_attach(session);
    effects_attach(session);
    int code = sqlite3_db_config(session->db, SQLITE_DBCONFIG_ENABLE_FKEY, (int)target->foreign_keys, NULL);
    /* The rest means nothing in memory, and would wait for the writer of the moment. */
    if (code != SQLITE_OK || target->database->in_memory)
        return code;

    struct stat file;
    if (stat(target->database->path, &file) == 0) {
        session->device = file.st_dev;
        session->inode = file.st_ino;
    }
    session->file_read_only = sqlite3_db_readonly(session->db, "main") == 1;
    code = sqlite3_exec(session->db, target->synchronous_pragma, NULL, NULL, NULL);
    if (code != SQLITE_OK || session->file_read_only || target->read_only)
        return code;
    return set_journal_mode(session);
}

static pool_status_t open_session(pool_session_t *session, pool_error_t *error)
{
    const char *hazard = fork_hazard(session->target->database);
    if (hazard)
        return REFUSE(error, POOL_MISUSE, "cannot use %s after fork(): %s", database_name(session->target->database),
                      hazard);
    int code = call_start(session);
    session->patience = session->login_timeout;
    if (code == SQLITE_OK)
        code = open_handle(session);
    if (code == SQLITE_OK)
        code = configure(session);
    session->in_call = false;
    return code == SQLITE_OK ? POOL_OK : error_from_open(session, code, error);
}

pool_status_t session_connect(pool_session_t *session, const pool_login_t *login, pool_error_t *error)
{
    session->login_timeout = login->timeout_ms * MILLISECOND;
    return open_session(session, error);
}

pool_status_t session_ready(pool_session_t *session, pool_error_t *error)
{
    if (session->target->read_only) {
        int code = sqlite3_exec(session->db, "PRAGMA query_only=on", NULL, NULL, NULL);
        if (code != SQLITE_OK)
            return error_from_code(session, code, error);
        session->refuses_writes = true;
    }
    session->state = 0;
    return POOL_OK;
}

/* A statement that the program has not finalized keeps the handle alive. It is the program's to
 * finalize, so the handle is only stripped of its locks and of its pointers to the session. */
static void orphan_handle(pool_session_t *session, sqlite3 *db)
{
    waiting_detach(db);
    effects_detach(db);
    transaction_reset_statements(db);
    sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    sqlite3_close_v2(db);
    session->target->database->has_strays = true;
}

void session_disconnect(pool_session_t *session)
{
    sqlite3 *db = session->db;
    if (!db)
        return;
    cache_trim(&session->cache, 0);
    for (int i = 0; i < CONTROL_COUNT; i++) {
        sqlite3_finalize(session->controls[i]);
        session->controls[i] = NULL;
    }
    set_handle(session, NULL);
    if (sqlite3_close(db) != SQLITE_OK)
        orphan_handle(session, db);
    turn_give(session);
    session->mode = 0;
    session->shared_undone = false;
    session->read_transaction = session->refuses_writes = session->exposed = session->attached = false;
}

/* Only a new handle is sure to have none of the old one's pragmas, functions and hooks. */
pool_status_t session_reset(pool_session_t *session, pool_error_t *error)
{
    session_disconnect(session);
    return open_session(session, error);
}
