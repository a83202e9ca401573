#include "insert.h"

typedef struct {
    lexer_t lexer;
    token_t previous, token;
    bool has_code_comment; /* which repeating the row might split */
} parser_t;

static void advance(parser_t *parser)
{
    parser->previous = parser->token;
    parser->token = lexer_next(&parser->lexer);
    parser->has_code_comment |= parser->lexer.code_comment != NULL;
}

static bool accept(parser_t *parser, const char *word)
{
    bool found = token_is(parser->token, word);
    if (found)
        advance(parser);
    return found;
}

static bool is_name(token_t token)
{
    return token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED_NAME;
}

/* From `start` to the end of the token before the one at hand. */
static span_t span_from(const parser_t *parser, const char *start)
{
    return (span_t){start, (size_t)(parser->previous.text + parser->previous.size - start)};
}

/* Accepts a, or a.b, or a, b, c: names with `separator` between them. */
static bool accept_names(parser_t *parser, const char *separator, span_t *span)
{
    const char *start = parser->token.text;
    do {
        if (!is_name(parser->token))
            return false;
        advance(parser);
    } while (accept(parser, separator));
    *span = span_from(parser, start);
    return true;
}

/* These depend on nothing that an earlier row changes, and the types of their arguments are fixed. */
static bool is_plain_function(token_t name)
{
    return TOKEN_IS_ANY(name, "NOW", "CURRENT_TIMESTAMP", "UTC_TIMESTAMP", "CURDATE", "UUID", "UUID_TO_BIN", "UNHEX",
                        "LOWER", "UPPER", "TRIM", "CONCAT", "INET_ATON", "INET6_ATON", "ST_GEOMFROMTEXT");
}

/* False for a variable, a subquery, a sequence or an unknown function, which may see the earlier rows. */
static bool is_independent(const parser_t *parser, bool in_update)
{
    token_t token = parser->token, previous = parser->previous;
    if (TOKEN_IS_ANY(token, "@", "@@", "SELECT", "TABLE", "NEXT", "PREVIOUS", "NEXTVAL", "CURRVAL", "RETURNING"))
        return false;
    if (token_is(previous, ".") && is_plain_function(token))
        return false;
    if (!token_is(token, "(") || !is_name(previous) || is_plain_function(previous))
        return true;
    return in_update && TOKEN_IS_ANY(previous, "VALUES", "VALUE", "GREATEST", "LEAST", "COALESCE", "IFNULL", "IF");
}

static bool accept_row(parser_t *parser, insert_t *insert)
{
    const char *start = parser->token.text;
    if (!accept(parser, "("))
        return false;
    for (size_t depth = 1; depth > 0; advance(parser)) {
        token_t token = parser->token;
        bool in_arithmetic = (token.kind == TOKEN_PLACEHOLDER && !TOKEN_IS_ANY(parser->previous, "(", ",")) ||
                             (parser->previous.kind == TOKEN_PLACEHOLDER && !TOKEN_IS_ANY(token, ")", ","));
        if (token_ends_statement(token) || in_arithmetic || !is_independent(parser, false))
            return false;
        depth += token_is(token, "(");
        depth -= token_is(token, ")");
        insert->row_tokens++;
    }
    insert->row = span_from(parser, start);
    return true;
}

static bool accept_tail(parser_t *parser, insert_t *insert)
{
    const char *start = insert->row.text + insert->row.size;
    insert->updates = TOKEN_IS_ANY(parser->token, "AS", "ON");
    for (; !token_ends_statement(parser->token); advance(parser))
        if (!insert->updates || parser->token.kind == TOKEN_PLACEHOLDER || !is_independent(parser, true))
            return false;
    insert->tail = span_from(parser, start);
    return true;
}

bool insert_parse(const char *sql, dialect_t dialect, insert_t *insert)
{
    *insert = (insert_t){.dialect = dialect};
    parser_t parser = {.lexer = {.at = sql, .dialect = dialect}};
    advance(&parser);
    if (!accept(&parser, "INSERT") && !accept(&parser, "REPLACE"))
        return false;
    insert->ignores = accept(&parser, "IGNORE");
    accept(&parser, "INTO");
    if (!accept_names(&parser, ".", &insert->table))
        return false;
    if (accept(&parser, "(") && !(accept_names(&parser, ",", &insert->columns) && accept(&parser, ")")))
        return false;
    if (!accept(&parser, "VALUES") && !accept(&parser, "VALUE"))
        return false;
    insert->head = span_from(&parser, sql);
    return accept_row(&parser, insert) && accept_tail(&parser, insert) && !parser.has_code_comment;
}

source_t insert_source(const insert_t *insert, size_t column, size_t *argument)
{
    lexer_t lexer = {.at = insert->row.text + 1, .dialect = insert->dialect, .in_statement = true};
    *argument = 0;
    for (size_t depth = 1; column > 0 && depth > 0;) {
        token_t token = lexer_next(&lexer);
        *argument += token.kind == TOKEN_PLACEHOLDER;
        depth += token_is(token, "(");
        depth -= token_is(token, ")");
        column -= depth == 1 && token_is(token, ",");
    }
    token_t first = lexer_next(&lexer);
    if (column > 0 || !TOKEN_IS_ANY(lexer_next(&lexer), ",", ")"))
        return SOURCE_EXPRESSION;
    if (first.kind == TOKEN_PLACEHOLDER)
        return SOURCE_ARGUMENT;
    return TOKEN_IS_ANY(first, "NULL", "DEFAULT") ? SOURCE_DEFAULT : SOURCE_EXPRESSION;
}
