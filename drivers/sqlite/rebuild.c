/* Refusing the DROP TABLE of a rebuild that would empty other tables.
 *
 * To change a table in SQLite one copies it, drops it and renames the copy, with foreign keys off.
 * Inside a transaction SQLite ignores the pragma that turns them off, and the drop then runs the ON
 * DELETE actions of the table's children. A drop that is no part of a rebuild may mean just that. */
#include "rebuild.h"

#include "effects.h"
#include "errors.h"

/* A row for each foreign key with an action: the child, the parent, and a query for rows that use it. */
static const char keys_with_actions[] =
    "SELECT t.name, k.\"table\", printf('SELECT 1 FROM \"%w\".\"%w\" WHERE %s', t.schema, t.name,"
    " group_concat(printf('\"%w\" IS NOT NULL', k.\"from\"), ' AND ')), t.schema"
    " FROM pragma_table_list AS t, pragma_foreign_key_list(t.name, t.schema) AS k"
    " WHERE t.type = 'table' AND k.on_delete IN ('CASCADE', 'SET NULL', 'SET DEFAULT')"
    " AND t.name <> k.\"table\" COLLATE NOCASE GROUP BY t.schema, t.name, k.id";
enum { COLUMN_CHILD, COLUMN_PARENT, COLUMN_QUERY, COLUMN_SCHEMA };

/* Foreign keys follow a table to its new name, so a table that was copied stays one under that name. */
static void note_rename(rebuild_t *rebuild, sqlite3_stmt *alter)
{
    token_t table = token_table_name(token_after(token_after(token_starting_statement(sqlite3_sql(alter)))), NULL);
    token_t action = token_after(table), to = token_after(action);
    if (token_is(action, "RENAME") && token_is(to, "TO") &&
        names_may_have(&rebuild->copied_tables, name_hash_of_token(table)))
        names_add(&rebuild->copied_tables, name_hash_of_token(token_after(to)));
}

/* Preparing the statement once more has the authorizer name what it reads, through any view or join.
 * But SQLite does not ask before it copies a whole table as it is, so the text is searched too. */
static void note_sources(pool_session_t *session, const char *sql)
{
    rebuild_t *rebuild = &session->rebuild;
    bool has_source = false;
    for (token_t token = token_at(sql); token.kind != TOKEN_END; token = token_after(token)) {
        if (!token_is(token, "FROM"))
            continue;
        token_t source = token_after(token);
        while (token_is_symbol(source, '('))
            source = token_after(source);
        names_add(&rebuild->copied_tables, name_hash_of_token(token_table_name(source, NULL)));
        has_source = true;
    }
    if (!has_source)
        return;
    sqlite3_stmt *again = NULL;
    names_t direct_reads = {0};
    rebuild->direct_reads = &direct_reads;
    if (sqlite3_prepare_v2(session->db, sql, -1, &again, NULL) == SQLITE_OK)
        names_add(&rebuild->noted_copies, name_hash(sql));
    rebuild->direct_reads = NULL;
    sqlite3_finalize(again);
    /* A table that the text does not name is read only to check a foreign key. */
    for (token_t token = token_at(sql); token.kind != TOKEN_END; token = token_after(token)) {
        if (names_may_have(&direct_reads, name_hash_of_token(token)))
            names_add(&rebuild->copied_tables, name_hash_of_token(token));
    }
    names_clear(&direct_reads);
}

void rebuild_note(pool_session_t *session, sqlite3_stmt *handle, unsigned effects)
{
    rebuild_t *rebuild = &session->rebuild;
    if ((effects & EFFECT_CREATES_TABLE) && !sqlite3_get_autocommit(session->db))
        rebuild->created_table = true;
    if (effects & EFFECT_ALTERS_TABLE)
        note_rename(rebuild, handle);
    if (effects & EFFECT_CHANGES_SCHEMA)
        names_clear(&rebuild->noted_copies);
    if (rebuild->created_table && (effects & (EFFECT_MAY_COPY | EFFECT_CREATES_TABLE)) &&
        !names_have(&rebuild->noted_copies, name_hash(sqlite3_sql(handle))))
        note_sources(session, sqlite3_sql(handle));
}

static token_t dropped_table(sqlite3_stmt *drop, token_t *schema)
{
    token_t token = token_after(token_after(token_starting_statement(sqlite3_sql(drop))));
    if (token_is(token, "IF") && token_is(token_after(token), "EXISTS"))
        token = token_after(token_after(token));
    return token_table_name(token, schema);
}

static const char *text_of(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

static pool_status_t check_child(pool_session_t *session, sqlite3_stmt *key, pool_error_t *error)
{
    sqlite3_stmt *query = NULL;
    int code = sqlite3_prepare_v2(session->db, text_of(key, COLUMN_QUERY), -1, &query, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_step(query);
    pool_status_t status = POOL_OK;
    if (code == SQLITE_ROW)
        status = FAIL_STATEMENT(session, error, POOL_SQL, "HY000", SQLITE_ERROR,
                                "dropping %s would delete or change rows of %s, through its foreign key's ON DELETE "
                                "action; to keep them, run PRAGMA foreign_keys = off before the transaction begins, "
                                "as pool-sqlite(7) shows; otherwise drop the table in a transaction of its own",
                                text_of(key, COLUMN_PARENT), text_of(key, COLUMN_CHILD));
    else if (code != SQLITE_DONE)
        status = error_from_code(session, code, error);
    sqlite3_finalize(query);
    return status;
}

pool_status_t rebuild_check_drop(pool_session_t *session, sqlite3_stmt *drop, pool_error_t *error)
{
    token_t schema = {.kind = TOKEN_END};
    uint64_t table = name_hash_of_token(dropped_table(drop, &schema));
    int keys_are_on = 0;
    sqlite3_db_config(session->db, SQLITE_DBCONFIG_ENABLE_FKEY, -1, &keys_are_on);
    const rebuild_t *rebuild = &session->rebuild;
    if (!keys_are_on || !(rebuild->keys_off_was_ignored || names_may_have(&rebuild->copied_tables, table)))
        return POOL_OK;

    sqlite3_stmt *key = NULL;
    pool_status_t status = POOL_OK;
    int code = sqlite3_prepare_v2(session->db, keys_with_actions, -1, &key, NULL);
    while (key && status == POOL_OK && (code = sqlite3_step(key)) == SQLITE_ROW) {
        if (name_hash(text_of(key, COLUMN_PARENT)) == table &&
            (schema.kind == TOKEN_END || name_hash(text_of(key, COLUMN_SCHEMA)) == name_hash_of_token(schema)))
            status = check_child(session, key, error);
    }
    if (status == POOL_OK && code != SQLITE_DONE)
        status = error_from_code(session, code, error);
    sqlite3_finalize(key);
    return status;
}
