/* Learning from SQLite's hooks what a statement does. */
#include "effects.h"

#include "waiting.h"

#include <string.h>

/* Their argument says what to look at, or is kept in the file and not in the connection. */
static const char *const harmless_pragmas[] = {
    "application_id", "foreign_key_check", "foreign_key_list", "incremental_vacuum", "index_info",
    "index_list",     "index_xinfo",       "integrity_check",  "optimize",           "quick_check",
    "table_info",     "table_list",        "table_xinfo",      "user_version",       "wal_checkpoint",
};

static unsigned pragma_effects(const char *name, const char *argument)
{
    if (!argument)
        return EFFECT_FLEETING | (sqlite3_stricmp(name, "journal_mode") == 0 ? EFFECT_ONLY_ASKS : 0);
    for (size_t i = 0; i < sizeof harmless_pragmas / sizeof *harmless_pragmas; i++) {
        if (sqlite3_stricmp(name, harmless_pragmas[i]) == 0)
            return EFFECT_FLEETING;
    }
    return EFFECT_FLEETING | EFFECT_DIRTIES;
}

static unsigned action_effects(int action, const char *first, const char *second, const char *schema)
{
    switch (action) {
    case SQLITE_TRANSACTION:
        if (strcmp(first, "BEGIN") == 0)
            return EFFECT_CONTROLS | EFFECT_BEGINS;
        return EFFECT_CONTROLS | EFFECT_ENDS | (strcmp(first, "COMMIT") == 0 ? EFFECT_COMMITS : 0);
    case SQLITE_SAVEPOINT:
        return EFFECT_CONTROLS | (strcmp(first, "BEGIN") == 0 ? EFFECT_BEGINS : 0);
    case SQLITE_PRAGMA:
        return pragma_effects(first, second);
    case SQLITE_ATTACH:
    case SQLITE_DETACH:
        return EFFECT_DIRTIES;
    case SQLITE_CREATE_TEMP_TRIGGER:
        return EFFECT_DIRTIES | EFFECT_CHANGES_SCHEMA;
    case SQLITE_INSERT: /* creating or dropping a temporary object writes to the temporary schema too */
    case SQLITE_UPDATE:
    case SQLITE_DELETE:
        return EFFECT_CHANGES_ROWS | (schema && strcmp(schema, "temp") == 0 ? EFFECT_DIRTIES : 0);
    case SQLITE_READ:
    case SQLITE_SELECT:
    case SQLITE_FUNCTION:
    case SQLITE_RECURSIVE:
        return 0;
    default:
        return EFFECT_CHANGES_SCHEMA;
    }
}

static int on_authorize(void *arg, int action, const char *first, const char *second, const char *schema,
                        const char *trigger)
{
    (void)trigger;
    pool_session_t *session = arg;
    unsigned effects = action_effects(action, first, second, schema);
    session->effects |= effects;
    session->attached |= action == SQLITE_ATTACH;
    if (session->has_quotes && (action == SQLITE_READ || action == SQLITE_UPDATE) && second)
        names_add(&session->quoted_columns, name_hash(second));
    /* Already now, since many pragmas act when they are prepared. */
    if (effects & EFFECT_DIRTIES)
        session->state |= POOL_SESSION_DIRTY;
    return SQLITE_OK;
}

/* SQLite asks the progress handler once more after a commit, and would report a stop although the
 * write has happened. */
static int on_commit(void *arg)
{
    pool_session_t *session = arg;
    if ((stop_bits(session) & STOP_CUT) || ((session->mode & POOL_MODE_SHARED) && !session->committing))
        return 1; /* turns even a native commit into a rollback */
    session->must_finish = true;
    session->state |= POOL_SESSION_COMMITTED;
    return 0;
}

/* A native ROLLBACK followed by a native BEGIN would otherwise look like the same transaction. */
static void on_rollback(void *arg)
{
    pool_session_t *session = arg;
    session->shared_undone |= (session->mode & POOL_MODE_SHARED) != 0;
}

/* An unchanged last_insert_rowid() is either left over, or the same id given out again. */
static void on_update(void *arg, int action, const char *schema, const char *table, sqlite3_int64 rowid)
{
    (void)schema, (void)table;
    pool_session_t *session = arg;
    session->rowid_reused |= action == SQLITE_INSERT && rowid == session->rowid_before;
}

void effects_attach(pool_session_t *session)
{
    sqlite3_set_authorizer(session->db, on_authorize, session);
    sqlite3_commit_hook(session->db, on_commit, session);
    sqlite3_rollback_hook(session->db, on_rollback, session);
    sqlite3_update_hook(session->db, on_update, session);
}

void effects_detach(sqlite3 *db)
{
    sqlite3_set_authorizer(db, NULL, NULL);
    sqlite3_commit_hook(db, NULL, NULL);
    sqlite3_rollback_hook(db, NULL, NULL);
    sqlite3_update_hook(db, NULL, NULL);
}

unsigned effects_of(const pool_session_t *session, sqlite3_stmt *handle)
{
    if (sqlite3_stmt_isexplain(handle))
        return EFFECT_FLEETING;
    bool writes = !sqlite3_stmt_readonly(handle) && !(session->effects & EFFECT_ONLY_ASKS);
    unsigned effects = session->effects | (writes ? EFFECT_WRITES : 0);
    /* DROP TRIGGER IF EXISTS, while there is none: it may turn into a write. */
    if (!(effects & (EFFECT_WRITES | EFFECT_CONTROLS)) && sqlite3_column_count(handle) == 0)
        effects |= EFFECT_FLEETING;
    /* The rows of the schema table do not count. */
    return writes && !(effects & EFFECT_CHANGES_SCHEMA) ? effects : effects & ~(unsigned)EFFECT_CHANGES_ROWS;
}
