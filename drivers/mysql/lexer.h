/* Splits SQL into tokens, as the server's own lexer does. */
#ifndef LIBPOOL_MYSQL_LEXER_H
#define LIBPOOL_MYSQL_LEXER_H

#include <stdbool.h>
#include <stddef.h>

/* Character sets, grouped by how they affect the lexer. In the last three, the second byte of a
 * character can look like a backslash or a backtick. */
typedef enum { ENCODING_PLAIN, ENCODING_LATIN, ENCODING_SJIS, ENCODING_GBK, ENCODING_BIG5 } encoding_t;

/* The settings of a server and a session that decide how SQL is read. */
typedef struct {
    unsigned version; /* 101119 for 10.11.19 */
    encoding_t encoding;
    bool mariadb;
    bool no_backslash_escapes;
    bool ansi_quotes;    /* "a" is a name */
    bool bracket_quotes; /* [a] is a name */
} dialect_t;

typedef enum {
    TOKEN_END,
    TOKEN_SEMICOLON,
    TOKEN_DELIMITER, /* only in a script: what DELIMITER has named, \g or \G */
    TOKEN_WORD,
    TOKEN_QUOTED_NAME,
    TOKEN_STRING, /* with any X, B or N in front */
    TOKEN_NUMBER,
    TOKEN_PLACEHOLDER,
    TOKEN_SYMBOL,
} token_kind_t;

typedef struct {
    token_kind_t kind;
    const char *text;
    size_t size;
} token_t;

/* Start with `at` and `dialect`, and zero for the rest. A copy continues from the same place. */
typedef struct {
    const char *at;
    dialect_t dialect;
    bool in_script;
    token_t delimiter;        /* of a script; empty while that is the semicolon */
    const char *code_comment; /* the start of the open comment whose content the server runs, or NULL */
    const char *code_end;     /* the end of the code before the latest token, leaving out plain comments */
    const char *heading;      /* the plain block comment just before the latest token, or NULL */
    bool in_statement;
    bool dialect_mattered; /* another dialect might have read the text so far differently */
} lexer_t;

encoding_t encoding_of(const char *charset);
/* The size of the character at `at`, as far as the lexer needs to know: 1 or 2. */
size_t encoding_step(encoding_t encoding, const char *at, size_t bytes_left);

token_t lexer_next(lexer_t *lexer);

static inline bool token_ends_statement(token_t token)
{
    return token.kind <= TOKEN_DELIMITER;
}

/* `word` is in upper case. */
bool token_is(token_t token, const char *word);
/* `words` ends with NULL. */
bool token_is_among(token_t token, const char *const *words);
#define TOKEN_IS_ANY(token, ...) token_is_among(token, (const char *const[]){__VA_ARGS__, NULL})

#endif
