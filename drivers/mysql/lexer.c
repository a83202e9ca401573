#include "lexer.h"

#include <stdint.h>
#include <string.h>

enum { FIRST_WITH_DOLLAR_QUOTES = 80100 };

static bool between(char c, unsigned low, unsigned high)
{
    return (unsigned char)c >= low && (unsigned char)c <= high;
}

static bool is_digit(char c)
{
    return between(c, '0', '9');
}

static bool is_letter(char c)
{
    return between(c, 'a', 'z') || between(c, 'A', 'Z');
}

static bool is_space(const lexer_t *lexer, char c)
{
    return c == ' ' || between(c, '\t', '\r') || (c == '\xa0' && lexer->dialect.encoding == ENCODING_LATIN);
}

static bool in_word(const lexer_t *lexer, char c)
{
    return is_letter(c) || is_digit(c) || c == '_' || c == '$' || ((c & 0x80) && !is_space(lexer, c));
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

encoding_t encoding_of(const char *charset)
{
    static const struct {
        const char *prefix;
        encoding_t encoding;
    } known[] = {
        {"sjis", ENCODING_SJIS}, {"cp932", ENCODING_SJIS},  {"gbk", ENCODING_GBK},      {"gb18030", ENCODING_GBK},
        {"big5", ENCODING_BIG5}, {"latin", ENCODING_LATIN}, {"cp1250", ENCODING_LATIN},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (starts_with(charset, known[i].prefix))
            return known[i].encoding;
    return ENCODING_PLAIN;
}

size_t encoding_step(encoding_t encoding, const char *at, size_t bytes_left)
{
    if (!(*at & 0x80) || bytes_left < 2)
        return 1;
    bool pair = false, ascii_follows = between(at[1], 0x40, 0x7e);
    if (encoding == ENCODING_SJIS)
        pair = (between(*at, 0x81, 0x9f) || between(*at, 0xe0, 0xfc)) && (ascii_follows || between(at[1], 0x80, 0xfc));
    else if (encoding == ENCODING_GBK)
        pair = between(*at, 0x81, 0xfe) && (ascii_follows || between(at[1], 0x80, 0xfe));
    else if (encoding == ENCODING_BIG5)
        pair = between(*at, 0xa1, 0xf9) && (ascii_follows || between(at[1], 0xa1, 0xfe));
    return pair ? 2 : 1;
}

static const char *skip_character(lexer_t *lexer, const char *at)
{
    if (!(*at & 0x80))
        return at + 1;
    lexer->dialect_mattered |= between(at[1], 0x40, 0x7e) && !is_letter(at[1]);
    return at + encoding_step(lexer->dialect.encoding, at, SIZE_MAX);
}

static bool at_delimiter(const lexer_t *lexer, const char *at)
{
    return lexer->delimiter.size > 0 && strncmp(at, lexer->delimiter.text, lexer->delimiter.size) == 0;
}

/* `at` is inside the comment. The servers allow one more comment within a versioned one that they skip. */
static const char *skip_comment(lexer_t *lexer, const char *at, bool may_nest)
{
    for (bool nested = false; *at;) {
        if (may_nest && !nested && at[0] == '/' && at[1] == '*') {
            nested = true;
            at += 2;
        } else if (at[0] == '*' && at[1] == '/') {
            at += 2;
            if (!nested)
                return at;
            nested = false;
        } else
            at++;
    }
    /* A comment that is never closed stays in its statement, so that the server refuses it. */
    lexer->code_end = at;
    return at;
}

/* The server runs a comment that opens with ! (or M! on MariaDB), unless that names a later version. */
static const char *enter_comment(lexer_t *lexer, const char *start)
{
    const dialect_t *dialect = &lexer->dialect;
    bool for_mariadb = dialect->mariadb && starts_with(start, "/*M!");
    if (!for_mariadb && start[2] != '!')
        return skip_comment(lexer, start + 2, false);
    const char *at = start + (for_mariadb ? 4 : 3);
    size_t digits = strspn(at, "0123456789");
    digits = digits < 5 ? 0 : digits > 5 && (dialect->mariadb || is_space(lexer, at[6])) ? 6 : 5;
    unsigned version = 0;
    for (; digits > 0; digits--)
        version = 10 * version + (unsigned)(*at++ - '0');
    /* MariaDB does not have the features of MySQL 5.7 and later, although its own number is higher. */
    bool for_mysql = dialect->mariadb && !for_mariadb && version >= 50700 && version <= 99999;
    if (version > dialect->version || for_mysql) {
        lexer->dialect_mattered = true; /* a proxy may have greeted with another version */
        return skip_comment(lexer, at, true);
    }
    lexer->code_comment = start;
    return at;
}

/* Before a statement, the mysql client also takes two dashes without a space for a comment. */
static bool at_line_comment(const lexer_t *lexer, const char *at)
{
    if (at[0] != '-' || at[1] != '-')
        return *at == '#';
    return between(at[2], 0, ' ') || at[2] == 0x7f || is_space(lexer, at[2]) || !lexer->in_statement;
}

static const char *skip_blanks(lexer_t *lexer, const char *at)
{
    while (!at_delimiter(lexer, at)) {
        if (is_space(lexer, *at))
            at++;
        else if (at_line_comment(lexer, at)) {
            lexer->heading = NULL;
            at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*') {
            lexer->heading = at[2] == '!' || at[2] == 'M' ? NULL : at;
            at = enter_comment(lexer, at);
        } else if (lexer->code_comment && at[0] == '*' && at[1] == '/') {
            lexer->code_comment = NULL;
            lexer->code_end = at += 2;
        } else
            break;
    }
    return at;
}

static const char *skip_quoted(lexer_t *lexer, const char *at, bool is_string)
{
    int quote = *at == '[' ? ']' : (unsigned char)*at;
    bool escapes = is_string && !lexer->dialect.no_backslash_escapes;
    for (at++; *at;) {
        if (*at == '\\' && at[1]) {
            lexer->dialect_mattered |= at[1] == quote;
            at += escapes ? 2 : 1;
        } else if (*at != quote)
            at = skip_character(lexer, at);
        else if (at[1] == quote)
            at += 2;
        else
            return at + 1;
    }
    return at;
}

/* MySQL's $tag$ ... $tag$. Returns NULL if none starts here. */
static const char *skip_dollar_quoted(const lexer_t *lexer, const char *start)
{
    if (*start != '$' || lexer->dialect.mariadb || lexer->dialect.version < FIRST_WITH_DOLLAR_QUOTES)
        return NULL;
    size_t size = 1;
    while (start[size] != '$' && in_word(lexer, start[size]))
        size++;
    if (start[size++] != '$')
        return NULL;
    const char *at = start + size;
    while (*at && strncmp(at, start, size) != 0)
        at++;
    return *at ? at + size : at;
}

static const char *skip_digits(const char *at)
{
    while (is_digit(*at))
        at++;
    return at;
}

/* Returns NULL if no number starts here. Names such as 1st and 0xyz start with digits too. */
static const char *skip_number(const lexer_t *lexer, const char *start)
{
    const char *at = skip_digits(start);
    bool has_point = *at == '.' && (at > start || is_digit(at[1]));
    if (at == start && !has_point)
        return NULL;
    if (has_point)
        at = skip_digits(at + 1);
    if (*at == 'e' || *at == 'E') {
        const char *exponent = at + (at[1] == '+' || at[1] == '-' ? 2 : 1);
        if (is_digit(*exponent))
            return skip_digits(exponent);
    }
    if (starts_with(start, "0x") || starts_with(start, "0b"))
        at = start + 2 + strspn(start + 2, start[1] == 'x' ? "0123456789abcdefABCDEF" : "01");
    return has_point || !in_word(lexer, *at) || at_delimiter(lexer, at) ? at : NULL;
}

static token_t token_between(token_kind_t kind, const char *start, const char *end)
{
    return (token_t){kind, start, (size_t)(end - start)};
}

static token_t read_token(lexer_t *lexer, const char *at)
{
    const char *end;
    if (!*at)
        return (token_t){TOKEN_END, at, 0};
    if (at_delimiter(lexer, at))
        return (token_t){TOKEN_DELIMITER, at, lexer->delimiter.size};
    if (*at == '\'' || (at[1] == '\'' && strchr("xXbBnN", *at)))
        return token_between(TOKEN_STRING, at, skip_quoted(lexer, strchr(at, '\''), true));
    lexer->dialect_mattered |= *at == '"' || *at == '[';
    if (*at == '"' && !lexer->dialect.ansi_quotes)
        return token_between(TOKEN_STRING, at, skip_quoted(lexer, at, true));
    if (*at == '"' || *at == '`' || (*at == '[' && lexer->dialect.bracket_quotes))
        return token_between(TOKEN_QUOTED_NAME, at, skip_quoted(lexer, at, false));
    if ((end = skip_dollar_quoted(lexer, at)))
        return token_between(TOKEN_STRING, at, end);
    /* The point in t.1st belongs to the name. */
    bool qualifies =
        *at == '.' && at == lexer->code_end && lexer->in_statement && (in_word(lexer, at[-1]) || at[-1] == '`');
    if (!qualifies && (end = skip_number(lexer, at)))
        return token_between(TOKEN_NUMBER, at, end);
    if (in_word(lexer, *at)) {
        for (end = at; in_word(lexer, *end) && !at_delimiter(lexer, end);)
            end = skip_character(lexer, end);
        return token_between(TOKEN_WORD, at, end);
    }
    if (lexer->in_script && at[0] == '\\' && (at[1] == 'g' || at[1] == 'G'))
        return (token_t){TOKEN_DELIMITER, at, 2};
    if (starts_with(at, "@@") || starts_with(at, ":=") || starts_with(at, "\\N"))
        return (token_t){TOKEN_SYMBOL, at, 2};
    return (token_t){*at == ';' ? TOKEN_SEMICOLON : *at == '?' ? TOKEN_PLACEHOLDER : TOKEN_SYMBOL, at, 1};
}

token_t lexer_next(lexer_t *lexer)
{
    lexer->code_end = lexer->at;
    lexer->heading = NULL;
    token_t token = read_token(lexer, skip_blanks(lexer, lexer->at));
    lexer->at = token.text + token.size;
    lexer->in_statement = !token_ends_statement(token);
    return token;
}

/* strncasecmp() would follow the program's locale, and in Turkish the upper case of i is not I. */
bool token_is(token_t token, const char *word)
{
    for (size_t i = 0; i < token.size; i++) {
        char c = token.text[i];
        if ((between(c, 'a', 'z') ? c - 'a' + 'A' : c) != word[i])
            return false;
    }
    return !word[token.size];
}

bool token_is_among(token_t token, const char *const *words)
{
    while (*words && !token_is(token, *words))
        words++;
    return *words != NULL;
}
