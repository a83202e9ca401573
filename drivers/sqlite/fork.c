/* What a forked child may do with the databases of its parent.
 *
 * SQLite keeps one record of each file's locks for the whole process. A child inherits the record
 * and not the locks, so it may open the file only after closing every inherited handle. A handle
 * that was on loan cannot be closed, since that would roll back the parent's transaction.
 *
 * Idle handles are not closed inside fork() either, because closing takes mutexes that another thread
 * may have held. They are closed when the child first opens a database, through a pool or not. */
#include "fork.h"

#include "library.h"

#define INSIDE_SQLITE "another thread was inside SQLite at the fork; release every connection first"
#define ON_LOAN "a connection to it was on loan at the fork; release every connection first"
#define STRAY_STATEMENT "a native statement was not finalized before its connection was released"

static const char *process_hazard; /* written only inside fork(), while the child has one thread */

/* Guards the lists, except inside fork(). It is held while handles are closed, so that no thread uses
 * a file before the last inherited handle on it is gone. */
static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;
static pool_session_t *left_open; /* their handles stay open for ever */
static pool_session_t *to_close;
/* Set inside fork(). Without it the lock is never taken, so no child finds it held by its parent. */
static bool has_inherited;

static void push(pool_session_t **list, pool_session_t *session)
{
    session->next_inherited = *list;
    *list = session;
}

static void leave_open(pool_session_t *session, const char *hazard)
{
    session->fork_hazard = hazard;
    push(&left_open, session);
}

static const char *file_hazard(file_id_t file)
{
    for (const pool_session_t *session = left_open; session; session = session->next_inherited) {
        if (session->holds_file && same_file(session->file_id, file))
            return session->fork_hazard;
    }
    return NULL;
}

/* Their targets may have been freed by now, so nothing here looks at one. */
static void close_inherited_locked(void)
{
    while (to_close && !process_hazard) {
        pool_session_t *session = to_close;
        to_close = session->next_inherited;
        sqlite3_db_config(session->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        session_drop_statements(session);
        if (sqlite3_close(session->db) == SQLITE_OK)
            session_free(session);
        else
            leave_open(session, STRAY_STATEMENT);
    }
}

/* SQLite calls this for each handle that the process opens, before the handle takes any lock. */
static int on_any_open(sqlite3 *db, char **message, const sqlite3_api_routines *api)
{
    (void)db, (void)message, (void)api;
    pthread_mutex_lock(&lists_lock);
    close_inherited_locked();
    pthread_mutex_unlock(&lists_lock);
    return SQLITE_OK;
}

const char *fork_prepare_open(const database_t *database)
{
    if (process_hazard)
        return process_hazard;
    if (database->in_memory)
        return database->inherited ? "a memory database belongs to the process that made it" : NULL;
    if (database->inherited_strays)
        return STRAY_STATEMENT;
    if (!has_inherited)
        return NULL;
    pthread_mutex_lock(&lists_lock);
    close_inherited_locked();
    file_id_t file;
    const char *hazard = left_open && file_identify(database->path, &file) ? file_hazard(file) : NULL;
    pthread_mutex_unlock(&lists_lock);
    return hazard;
}

static void look_for_held_mutexes(void)
{
    library_inspect_after_fork();
    bool lists_were_free = pthread_mutex_trylock(&lists_lock) == 0;
    if (lists_were_free)
        pthread_mutex_unlock(&lists_lock);
    else
        pthread_mutex_init(&lists_lock, NULL);
    if (!process_hazard && (library_is_stuck() || !lists_were_free))
        process_hazard = INSIDE_SQLITE;
}

static const char *hazard_to_process(const pool_session_t *session, pool_forked_t where)
{
    if (where == POOL_FORKED_RUNNING)
        return INSIDE_SQLITE;
    if (where == POOL_FORKED_LENT && session->exposed)
        return "a native SQLite handle was on loan at the fork; release every connection first";
    if (where == POOL_FORKED_LENT && session->attached)
        return "a connection with attached databases was on loan at the fork; release every connection first";
    return NULL;
}

void fork_abandon(pool_session_t *session, pool_forked_t where)
{
    has_inherited = true;
    look_for_held_mutexes();
    if (!process_hazard)
        process_hazard = hazard_to_process(session, where);
    if (where != POOL_FORKED_IDLE || process_hazard || !session->holds_file || file_hazard(session->file_id)) {
        leave_open(session, ON_LOAN);
        return;
    }
    session_init_locks(session);
    push(&to_close, session);
    /* This takes only global mutexes, which were just found free. */
    sqlite3_auto_extension((void (*)(void))on_any_open);
}

void fork_renew_target(pool_target_t *target)
{
    look_for_held_mutexes();
    database_t *database = target->database;
    database->inherited = true;
    database->inherited_strays = database->has_strays;
    queue_init(&database->writers);
    file_forget_handles(&database->file);
}
