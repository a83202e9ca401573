#include "cached.h"

#include <stdlib.h>
#include <string.h>

/* Text such as "1.5". Where an integer is expected, it makes MySQL widen the placeholder for good. */
enum { WIDE_NUMERAL = POOL_BLOB + 1 };

cached_statement_t *cached_new(const char *sql, scan_t scan)
{
    size_t size = strlen(sql), code_size = (size_t)(scan.text - sql) + scan.size;
    cached_statement_t *statement = malloc(sizeof *statement + size + 1);
    if (!statement)
        return NULL;
    /* MySQL would store a semicolon and a comment that follow a trigger's body as part of it. */
    *statement = (cached_statement_t){.scan = scan, .size = scan.traits & SQL_HAS_BODY ? code_size : size};
    cache_item_init(&statement->item, memcpy(statement->sql, sql, size + 1));
    statement->scan.text = statement->scan.verb = NULL; /* they pointed into the caller's copy */
    return statement;
}

/* An estimate of what the server and the client library hold, on the high side of what was measured. */
void cached_weigh(cached_statement_t *statement)
{
    enum { BASE = 12 * 1024, PER_BYTE = 4, PER_TOKEN = 200, PER_PLACEHOLDER = 500, PER_COLUMN = 800 };
    uint64_t cost = BASE + (uint64_t)statement->size * PER_BYTE + (uint64_t)statement->scan.tokens * PER_TOKEN +
                    (uint64_t)statement->scan.placeholders * PER_PLACEHOLDER +
                    (uint64_t)mysql_stmt_field_count(statement->prepared) * PER_COLUMN;
    statement->item.cost = cost < CACHE_BUDGET ? (size_t)cost : CACHE_BUDGET;
}

/* If the library fails to tell the server, the next call finds the connection dead. */
void cached_unprepare(cached_statement_t *statement)
{
    if (statement->prepared)
        mysql_stmt_close(statement->prepared);
    statement->prepared = NULL;
    free(statement->types);
    statement->types = NULL;
}

void cached_drop(cache_item_t *item)
{
    cached_unprepare((cached_statement_t *)item);
    free(item);
}

static bool is_wide_numeral(const pool_value_t *text)
{
    enum { DIGITS_THAT_ALWAYS_FIT = 18 };
    const char *bytes = text->as.bytes;
    size_t digits = 0;
    bool fraction = false;
    for (size_t i = 0; i < text->size; i++) {
        if (bytes[i] >= '0' && bytes[i] <= '9')
            digits++;
        else if (bytes[i] == '.' || bytes[i] == 'e' || bytes[i] == 'E')
            fraction = true;
        else if (bytes[i] != '+' && bytes[i] != '-' && bytes[i] != ' ')
            return false;
    }
    return digits > (fraction ? 0 : DIGITS_THAT_ALWAYS_FIT);
}

/* Many arguments are rows or a list. Those take their type from a column, and cost much to prepare. */
static unsigned char type_of(pool_args_t args, size_t i)
{
    enum { MANY = 64 };
    const pool_value_t *value = &args.values[i];
    return args.count < MANY && value->type == POOL_TEXT && is_wide_numeral(value) ? WIDE_NUMERAL
                                                                                   : (unsigned char)value->type;
}

bool cached_note_types(cached_statement_t *statement, pool_args_t args)
{
    if (!statement->types && !(statement->types = calloc(args.count, 1)))
        return false;
    for (size_t i = 0; i < args.count; i++)
        if (args.values[i].type != POOL_NULL)
            statement->types[i] = type_of(args, i);
    return true;
}

bool cached_types_changed(const cached_statement_t *statement, pool_args_t args)
{
    if (!statement->types || args.count != mysql_stmt_param_count(statement->prepared))
        return false;
    for (size_t i = 0; i < args.count; i++) {
        unsigned char before = statement->types[i], now = type_of(args, i);
        bool server_widens = before == POOL_TEXT && now == WIDE_NUMERAL;
        if (now != POOL_NULL && before != POOL_NULL && now != before && !server_widens)
            return true;
    }
    return false;
}
