/* Splits SQL into tokens and looks them up. Whatever it does not know may commit. */
#include "scan.h"

#include <string.h>

typedef struct {
    const char *text;
    size_t size; /* 0 at the end */
} token_t;

typedef struct {
    const char *word;
    unsigned traits;
} keyword_t;

enum { UNSEEN = SQL_MAY_COMMIT | SQL_SOILS, COMPOUND = UNSEEN | SQL_DEFINES | SQL_CALLS };

static const keyword_t verbs[] = {
    {"SELECT", SQL_READS | SQL_REPEATS},
    {"INSERT", SQL_WRITES | SQL_REPEATS},
    {"UPDATE", SQL_WRITES | SQL_REPEATS},
    {"DELETE", SQL_WRITES | SQL_REPEATS},
    {"REPLACE", SQL_WRITES | SQL_REPEATS},
    {"WITH", SQL_READS | SQL_REPEATS},
    {"(", SQL_READS | SQL_REPEATS},
    {"VALUES", SQL_READS | SQL_REPEATS},
    {"TABLE", SQL_READS | SQL_REPEATS},
    {"CALL", SQL_CALLS | SQL_WRITES | SQL_REPEATS | SQL_MAY_COMMIT},
    {"LOAD", SQL_WRITES | SQL_MAY_COMMIT},
    {"SHOW", SQL_READS},
    {"EXPLAIN", SQL_READS},
    {"DESCRIBE", SQL_READS},
    {"DESC", SQL_READS},
    {"DO", 0},
    {"GET", 0},
    {"SIGNAL", 0},
    {"SAVEPOINT", 0},
    {"RELEASE", 0},
    {"BEGIN", SQL_CONTROLS | SQL_MAY_COMMIT},
    {"START", SQL_CONTROLS | SQL_MAY_COMMIT},
    {"ROLLBACK", SQL_CONTROLS | SQL_MAY_COMMIT}, /* what follows it commits by itself */
    {"COMMIT", SQL_CONTROLS | SQL_MAY_COMMIT | SQL_COMMITS},
    {"SET", SQL_SOILS},
    {"USE", SQL_SOILS | SQL_REDEFINES},
    {"EXECUTE", UNSEEN | SQL_REDEFINES | SQL_WRITES},
    {"PREPARE", SQL_SOILS},
    {"LOCK", UNSEEN},
    {"FLUSH", UNSEEN},
    {"BACKUP", UNSEEN},
    {"HANDLER", UNSEEN},
    {"XA", UNSEEN},
    {"IF", COMPOUND},
    {"CASE", COMPOUND},
    {"LOOP", COMPOUND},
    {"WHILE", COMPOUND},
    {"REPEAT", COMPOUND},
    {"FOR", COMPOUND},
    {"DECLARE", COMPOUND},
    {NULL, SQL_MAY_COMMIT},
};

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool in_word(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || (c & 0x80);
}

/* The server runs what is in a comment that opens with ! or M!, so that counts as code. */
static const char *skip_blanks(const char *at)
{
    for (;;) {
        if (is_space(*at))
            at++;
        else if (*at == '#' || (at[0] == '-' && at[1] == '-' && (unsigned char)at[2] <= ' '))
            at += strcspn(at, "\n");
        else if (strncmp(at, "/*!", 3) == 0 || strncmp(at, "/*M!", 4) == 0)
            for (at = strchr(at, '!') + 1; is_digit(*at);)
                at++;
        else if (at[0] == '*' && at[1] == '/' && at[2] != '*')
            at += 2; /* the end of such a comment */
        else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            at = end ? end + 2 : at + strlen(at);
        } else
            return at;
    }
}

/* A doubled quote reads as two quoted tokens, which comes to the same. */
static const char *skip_quoted(const char *at, bool backslash_escapes)
{
    char quote = *at++;
    for (; *at && *at != quote; at++)
        if (*at == '\\' && backslash_escapes && quote != '`' && at[1])
            at++;
    return *at ? at + 1 : at;
}

static token_t next_token(scanner_t *scanner)
{
    const char *start = skip_blanks(scanner->at), *end = start;
    if (*end == '\'' || *end == '"' || *end == '`')
        end = skip_quoted(end, scanner->backslash_escapes);
    else if (in_word(*end))
        while (in_word(*end))
            end++;
    else if (strncmp(end, "@@", 2) == 0 || strncmp(end, ":=", 2) == 0)
        end += 2;
    else if (*end)
        end++;
    scanner->at = end;
    return (token_t){start, (size_t)(end - start)};
}

/* Not strncasecmp(), for which a Turkish locale has another I. */
static bool is(token_t token, const char *word)
{
    for (size_t i = 0; i < token.size; i++) {
        char c = token.text[i];
        if ((c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c) != word[i])
            return false;
    }
    return !word[token.size];
}

static unsigned traits_of_verb(token_t verb)
{
    const keyword_t *known = verbs;
    while (known->word && !is(verb, known->word))
        known++;
    return known->traits;
}

static unsigned refine_set(unsigned traits, token_t before, token_t token)
{
    if (is(token, "AUTOCOMMIT") || is(token, "`AUTOCOMMIT`") || is(token, "PASSWORD") || is(token, "STATEMENT") ||
        (is(before, "DEFAULT") && is(token, "ROLE")))
        traits |= SQL_MAY_COMMIT;
    if ((is(before, "SET") || is(before, ",")) && !is(token, "@"))
        traits |= SQL_REDEFINES;
    return traits;
}

/* What `token`, which comes after `before`, changes about a statement that starts with `verb`. */
static unsigned refine(unsigned traits, token_t verb, token_t before, token_t token)
{
    bool second = before.text == verb.text;
    bool only_reads_variables = (traits & SQL_REPEATS) && !(traits & SQL_CALLS) && !is(before, "INTO");
    if (is(token, ":=") || is(token, "GET_LOCK") || is(token, "`GET_LOCK`") ||
        (is(token, "@") && !only_reads_variables))
        traits |= SQL_SOILS;
    if (is(token, "@"))
        traits |= SQL_VARIABLES;
    if (is(verb, "SET"))
        return refine_set(traits, before, token);
    if (is(verb, "WITH") && is(before, ")") && (is(token, "UPDATE") || is(token, "DELETE")))
        return (traits & ~(unsigned)SQL_READS) | SQL_WRITES;
    if (is(verb, "ROLLBACK") && is(token, "TO"))
        return traits & ~(unsigned)SQL_MAY_COMMIT;
    if (is(verb, "XA") && second && is(token, "COMMIT"))
        return traits | SQL_COMMITS;
    if ((is(verb, "CREATE") || is(verb, "DROP")) && (second || is(before, "REPLACE")) && is(token, "TEMPORARY"))
        return SQL_SOILS | SQL_TEMPORARY;
    if (is(verb, "DROP") && second && (is(token, "DATABASE") || is(token, "SCHEMA")))
        return traits | SQL_SOILS | SQL_REDEFINES;
    if ((is(verb, "CREATE") || is(verb, "ALTER")) &&
        (is(token, "PROCEDURE") || is(token, "FUNCTION") || is(token, "TRIGGER") || is(token, "EVENT") ||
         is(token, "PACKAGE")))
        return traits | SQL_DEFINES;
    if (is(verb, "BEGIN") && is(token, "ATOMIC"))
        return COMPOUND;
    return traits;
}

scan_t scan_statement(scanner_t *scanner)
{
    token_t verb;
    while (is(verb = next_token(scanner), ";"))
        continue;
    if (verb.size == 0)
        return (scan_t){0};
    scan_t scan = {.traits = traits_of_verb(verb), .statements = 1};
    for (token_t before = verb, token; (token = next_token(scanner)).size > 0 && !is(token, ";"); before = token) {
        scan.placeholders += is(token, "?");
        scan.traits = refine(scan.traits, verb, before, token);
    }
    return scan;
}

scan_t scan_all(scanner_t scanner)
{
    scan_t sum = {0};
    for (scan_t one; (one = scan_statement(&scanner)).statements > 0; sum.statements++) {
        sum.traits |= one.traits;
        sum.placeholders += one.placeholders;
    }
    return sum;
}

const char *scan_placeholder(scanner_t *scanner)
{
    for (token_t token; (token = next_token(scanner)).size > 0;)
        if (is(token, "?"))
            return token.text;
    return NULL;
}
