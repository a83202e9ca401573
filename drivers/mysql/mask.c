#include "mask.h"

#include <string.h>

/* After these, a sign can only belong to the number that follows. */
static bool expects_operand(token_t token)
{
    if (token.kind == TOKEN_SYMBOL)
        return !TOKEN_IS_ANY(token, ")", "}", "\\N");
    return TOKEN_IS_ANY(token, "SELECT", "WHERE", "AND", "OR", "XOR", "NOT", "ON", "HAVING", "BY", "CASE", "WHEN",
                        "THEN", "ELSE", "BETWEEN", "LIKE", "DIV", "MOD", "INTERVAL", "DEFAULT", "DISTINCT", "RETURN",
                        "DO", "FROM", "FOR");
}

/* Whether `token` is the sign of a number or the character set of a string, as in -1 and _latin1'a'. */
static bool leads_literal(token_t previous, token_t token, lexer_t rest)
{
    if (TOKEN_IS_ANY(token, "-", "+"))
        return expects_operand(previous) && lexer_next(&rest).kind == TOKEN_NUMBER;
    if (token.kind != TOKEN_WORD || token.text[0] != '_')
        return false;
    token_t next = lexer_next(&rest);
    return next.kind == TOKEN_STRING || next.kind == TOKEN_NUMBER;
}

static bool end_is_in_doubt(token_t token, const lexer_t *lexer, trust_t trust)
{
    bool double_quoted = token.text[0] == '"', has_backslash = memchr(token.text, '\\', token.size) != NULL;
    if (trust == TRUST_FULLY || !lexer->dialect_mattered)
        return false;
    if (trust == TRUST_NOT && (token.kind == TOKEN_QUOTED_NAME || token.text[0] == '['))
        return true;
    return has_backslash && (double_quoted || trust == TRUST_NOT);
}

/* Cuts between UTF-8 characters. Returns whether all of `text` had room. */
static bool put(char **out, const char *end, const char *text, size_t size)
{
    bool fits = size <= (size_t)(end - *out);
    if (!fits)
        for (size = (size_t)(end - *out); size > 0 && (text[size] & 0xc0) == 0x80;)
            size--;
    *out = (char *)memcpy(*out, text, size) + size;
    return fits;
}

void mask_literals(const char *sql, dialect_t dialect, trust_t trust, char *out, size_t size)
{
    if (size == 0)
        return;
    const char *end = out + size - 1;
    lexer_t lexer = {.at = sql, .dialect = dialect};
    for (token_t previous = {0}, token;; previous = token) {
        lexer.dialect_mattered = false;
        token = lexer_next(&lexer);
        if (token.kind == TOKEN_END)
            break;
        bool spaced = previous.text && token.text != previous.text + previous.size;
        if (leads_literal(previous, token, lexer))
            token = lexer_next(&lexer);
        bool in_doubt = end_is_in_doubt(token, &lexer, trust);
        bool masked = in_doubt || token.kind == TOKEN_STRING || token.kind == TOKEN_NUMBER ||
                      (token.text[0] == '"' && trust != TRUST_FULLY);
        bool continues_string = token.kind == TOKEN_STRING && previous.kind == TOKEN_STRING; /* 'a' 'b' is one */
        if (!continues_string &&
            !(put(&out, end, " ", spaced) && put(&out, end, masked ? "?" : token.text, masked ? 1 : token.size)))
            break;
        if (in_doubt)
            break;
    }
    *out = '\0';
}
