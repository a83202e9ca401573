/* What a forked child may do with the databases of its parent.
 *
 * SQLite keeps one record of each file's locks for the whole process. A child inherits the record
 * and not the locks, so it may open the file only after closing every inherited handle. A handle
 * that was on loan cannot be closed, since that would roll back the parent's transaction. */
#include "fork.h"

#include <sys/stat.h>

/* Written only inside fork(), while the child has one thread. */
static const char *process_hazard;
static pool_session_t *abandoned; /* their handles stay open for ever */

static _Atomic(database_t *) abandoned_databases;

static const char *file_hazard(dev_t device, ino_t inode)
{
    for (const pool_session_t *session = abandoned; session; session = session->next_abandoned) {
        if (session->inode && session->inode == inode && session->device == device)
            return "a connection to it was on loan at the fork; release every connection first";
    }
    return NULL;
}

const char *fork_hazard(const database_t *database)
{
    if (process_hazard)
        return process_hazard;
    if (database->in_memory)
        return database->inherited ? "a memory database belongs to the process that made it" : NULL;
    if (database->inherited_strays)
        return "a native statement was not finalized before its connection was released";
    struct stat file;
    return abandoned && stat(database->path, &file) == 0 ? file_hazard(file.st_dev, file.st_ino) : NULL;
}

static const char *hazard_to_process(const pool_session_t *session, pool_forked_t where)
{
    if (where == POOL_FORKED_RUNNING)
        return "another thread was inside SQLite at the fork; release every connection first";
    if (where == POOL_FORKED_LENT && session->exposed)
        return "a native SQLite handle was on loan at the fork; release every connection first";
    if (where == POOL_FORKED_LENT && session->attached)
        return "a connection with attached databases was on loan at the fork; release every connection first";
    return NULL;
}

void fork_abandon(pool_session_t *session, pool_forked_t where)
{
    if (!process_hazard)
        process_hazard = hazard_to_process(session, where);
    if (where != POOL_FORKED_IDLE || process_hazard || session->target->database->in_memory ||
        file_hazard(session->device, session->inode)) {
        session->next_abandoned = abandoned;
        abandoned = session;
        return;
    }
    pthread_mutex_init(&session->db_lock, NULL);
    if (session->db)
        sqlite3_db_config(session->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    session_disconnect(session);
    session_free(session);
}

void fork_renew_target(pool_target_t *target)
{
    database_t *database = target->database;
    database->inherited = true;
    database->inherited_strays = database->has_strays;
    queue_init(&database->writers);
}

void fork_keep(database_t *database)
{
    database->next_abandoned = atomic_exchange(&abandoned_databases, database);
}
