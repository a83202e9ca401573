/* Sends one statement: prepared and cached where the server allows, and as text where not. */
#include "session.h"

#include "literal.h"

#include <math.h>

enum { NOT_PREPARABLE = 1295, TOO_MANY_PREPARED = 1461, PREPARE_AGAIN = 1615 };

/* Also where the library fails to tell the server: the next call finds the connection dead. */
static void unprepare(cached_statement_t *statement)
{
    if (statement->prepared)
        mysql_stmt_close(statement->prepared);
    statement->prepared = NULL;
    free(statement->types);
    statement->types = NULL;
}

void statement_drop(cache_item_t *item)
{
    unprepare((cached_statement_t *)item);
    free(item);
}

void statement_retire(pool_session_t *session, bool keep)
{
    cached_statement_t *statement = session->running;
    session->running = NULL;
    session->reply.prepared = NULL;
    /* MySQL settles a user variable's type when it prepares. */
    unsigned fleeting = SQL_REDEFINES | (session->server.mariadb ? 0 : SQL_VARIABLES);
    if (keep && (statement->prepared || statement->unpreparable) && !(statement->scan.traits & fleeting))
        cache_put(&session->cache, &statement->item, session->cache_size);
    else
        statement_drop(&statement->item);
}

/* A prepared statement stays with the database that was current, and the program may have left it. */
static void follow_native_database(pool_session_t *session)
{
    const char *current = session->mysql->db ? session->mysql->db : "";
    if (session->cached_database && strcmp(session->cached_database, current) == 0)
        return;
    const char *first = session->target->database ? session->target->database : "";
    if (session->cached_database || strcmp(first, current) != 0)
        cache_trim(&session->cache, 0);
    free(session->cached_database);
    session->cached_database = strdup(current);
}

static cached_statement_t *find_statement(pool_session_t *session, const char *sql)
{
    cached_statement_t *statement = (cached_statement_t *)cache_take(&session->cache, sql);
    if (statement)
        return statement;
    size_t size = strlen(sql) + 1;
    statement = malloc(sizeof *statement + size);
    if (statement) {
        *statement = (cached_statement_t){.scan = scan_all(session_scanner(session, sql))};
        cache_item_init(&statement->item, memcpy(statement->sql, sql, size));
    }
    return statement;
}

static pool_status_t check_count(size_t placeholders, pool_args_t args, pool_error_t *error)
{
    if (placeholders == args.count)
        return POOL_OK;
    return core->fail(error, POOL_MISUSE, NULL, 0, "the statement takes %zu argument%s, and %zu %s given", placeholders,
                      placeholders == 1 ? "" : "s", args.count, args.count == 1 ? "was" : "were");
}

/* Leaves the statement unprepared, without an error, if the server will take it only as text. */
static pool_status_t prepare(pool_session_t *session, cached_statement_t *statement, pool_error_t *error)
{
    size_t size = strlen(statement->sql);
    pool_status_t status = session_check_size(session, 1 + size, error);
    while (status == POOL_OK) {
        statement->prepared = mysql_stmt_init(session->mysql);
        if (!statement->prepared)
            return out_of_memory(error);
        if (mysql_stmt_prepare(statement->prepared, statement->sql, size) == 0)
            break;
        unsigned code = mysql_stmt_errno(statement->prepared);
        statement->unpreparable = code == NOT_PREPARABLE;
        if (code != NOT_PREPARABLE && code != TOO_MANY_PREPARED)
            status = session_fail(session, statement->prepared, 0, error);
        unprepare(statement);
        if (code != TOO_MANY_PREPARED || session->cache.count == 0)
            break;
        /* Other sessions and other programs need room too. */
        cache_trim(&session->cache, session->cache.count / 2);
    }
    return status;
}

/* MySQL settles each placeholder's type at its first use, and converts later arguments to it. */
static bool types_changed(const cached_statement_t *statement, pool_args_t args)
{
    if (!statement->types || args.count != statement->prepared->param_count)
        return false;
    for (size_t i = 0; i < args.count; i++)
        if (args.values[i].type != POOL_NULL && statement->types[i] != POOL_NULL &&
            args.values[i].type != statement->types[i])
            return true;
    return false;
}

static bool note_types(cached_statement_t *statement, pool_args_t args)
{
    if (!statement->types && !(statement->types = calloc(args.count, 1)))
        return false;
    for (size_t i = 0; i < args.count; i++)
        if (args.values[i].type != POOL_NULL)
            statement->types[i] = (unsigned char)args.values[i].type;
    return true;
}

static pool_status_t bind_arguments(pool_session_t *session, cached_statement_t *statement, pool_args_t args,
                                    pool_error_t *error)
{
    static const enum enum_field_types wire_types[] = {
        [POOL_NULL] = MYSQL_TYPE_NULL,   [POOL_INT] = MYSQL_TYPE_LONGLONG,   [POOL_REAL] = MYSQL_TYPE_DOUBLE,
        [POOL_TEXT] = MYSQL_TYPE_STRING, [POOL_BLOB] = MYSQL_TYPE_LONG_BLOB,
    };
    enum { MOST_FOR_HEADER = 16, MOST_FOR_ARGUMENT = 13 };
    MYSQL_BIND *binds = buffer_zeroed(&session->arguments, args.count * sizeof *binds);
    if (!binds || (!session->server.mariadb && !note_types(statement, args)))
        return out_of_memory(error);
    size_t size = MOST_FOR_HEADER;
    for (size_t i = 0; i < args.count; i++) {
        const pool_value_t *value = &args.values[i];
        binds[i].buffer_type = wire_types[value->type];
        binds[i].buffer = (void *)&value->as;
        if ((value->type == POOL_TEXT || value->type == POOL_BLOB) && value->size > 0) {
            binds[i].buffer = (void *)value->as.bytes;
            binds[i].buffer_length = value->size;
        }
        if (__builtin_add_overflow(size + MOST_FOR_ARGUMENT, binds[i].buffer_length, &size))
            return session_check_size(session, SIZE_MAX, error);
    }
    pool_status_t status = session_check_size(session, size, error);
    if (status == POOL_OK && mysql_stmt_bind_param(statement->prepared, binds))
        return session_fail(session, statement->prepared, 0, error);
    return status;
}

static pool_status_t send_text(pool_session_t *session, const cached_statement_t *statement, pool_args_t args,
                               pool_error_t *error)
{
    pool_status_t status = check_count(statement->scan.placeholders, args, error);
    if (status != POOL_OK)
        return status;
    buffer_t sql = {0};
    if (literal_fill(&sql, session_scanner(session, statement->sql), args, mysql_character_set_name(session->mysql))) {
        session_expect(session, statement->scan.traits);
        status = session_send(session, sql.data, sql.size, statement->scan.traits, error);
    } else
        status = out_of_memory(error);
    buffer_free(&sql);
    return status;
}

static pool_status_t send_statement(pool_session_t *session, cached_statement_t *statement, pool_args_t args,
                                    pool_error_t *error)
{
    if (statement->prepared && types_changed(statement, args))
        unprepare(statement);
    bool wants_preparing = (statement->scan.traits & SQL_REPEATS) || statement->scan.placeholders > 0 || args.count > 0;
    for (int tries_left = 2;; tries_left--) {
        pool_status_t status = POOL_OK;
        if (!statement->prepared && wants_preparing && !statement->unpreparable && tries_left > 0)
            status = prepare(session, statement, error);
        if (status != POOL_OK)
            return status;
        if (!statement->prepared)
            return send_text(session, statement, args, error);

        status = check_count(mysql_stmt_param_count(statement->prepared), args, error);
        if (status == POOL_OK && args.count > 0)
            status = bind_arguments(session, statement, args, error);
        if (status != POOL_OK)
            return status;
        session_expect(session, statement->scan.traits);
        client_forget_columns(statement->prepared);
        session->reply.prepared = statement->prepared;
        if (mysql_stmt_execute(statement->prepared) == 0)
            return POOL_OK;
        /* The server says this before it runs a statement, but a procedure may be half way by then. */
        if (mysql_stmt_errno(statement->prepared) != PREPARE_AGAIN || (statement->scan.traits & SQL_MAY_COMMIT))
            return session_fail(session, statement->prepared, statement->scan.traits, error);
        unprepare(statement);
    }
}

static pool_status_t check_request(const cached_statement_t *statement, pool_args_t args, pool_error_t *error)
{
    if (statement->scan.statements == 0)
        return core->fail(error, POOL_MISUSE, NULL, 0, "the SQL has no statement in it");
    /* The semicolons of a stored program's body are for the server to judge. */
    if (statement->scan.statements > 1 && !(statement->scan.traits & SQL_DEFINES))
        return core->fail(error, POOL_MISUSE, NULL, 0, "the SQL has more than one statement in it; use pool_script()");
    for (size_t i = 0; i < args.count; i++)
        if (args.values[i].type == POOL_REAL && !isfinite(args.values[i].as.real))
            return core->fail(error, POOL_SQL, "22003", 0, "argument %zu is infinite or not a number", i + 1);
    return POOL_OK;
}

pool_status_t session_execute(pool_session_t *session, const pool_statement_t *request, pool_outcome_t *outcome,
                              pool_error_t *error)
{
    if (session->exposed)
        follow_native_database(session);
    session->cache_size = request->cache_size;
    cache_trim(&session->cache, session->cache_size);
    cached_statement_t *statement = session->running = find_statement(session, request->sql);
    if (!statement)
        return out_of_memory(error);
    pool_status_t status = check_request(statement, request->args, error);
    if (status == POOL_OK)
        status = send_statement(session, statement, request->args, error);
    if (status == POOL_OK)
        return result_collect(session, request->fetch, outcome, error);
    statement_retire(session, true);
    return status;
}
