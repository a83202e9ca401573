/* Hides the part of a statement that may hold a password. */
#include "sql_redact.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Setting bit 5 folds the case of a letter in any locale. */
static bool starts_with(const char *text, const char *word)
{
    while (*word && *text && (*text | 0x20) == *word)
        text++, word++;
    return !*word;
}

static bool starts_secret_word(const char *text)
{
    static const char *const words[] = {"passw", "pwd", "identified", "secret", "crypt", "pragma key", "rekey", "://"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (starts_with(text, words[i]))
            return true;
    return false;
}

/* Where a string ends depends on the dialect and on the session's settings, so everything after the start of
 * a suspect one is hidden. */
static size_t harmless_span(const char *sql)
{
    bool suspect = false, unsure = false;
    char quote = '\0';
    size_t at = 0;
    for (; sql[at]; at++) {
        char byte = sql[at];
        if (starts_secret_word(sql + at)) {
            if (quote == '\'' || unsure)
                break;
            suspect = true;
        }
        if (quote) {
            /* In double quotes, a plain word is taken for the name of a column. */
            if (suspect && strchr("=: ('", byte))
                break;
            unsure |= byte == '\\';
            if (byte == quote)
                quote = '\0';
        } else if (byte == '\'' || byte == '"') {
            if (suspect)
                break;
            quote = byte;
            unsure |= at > 0 && !strchr(" \t\r\n(,.=@'", sql[at - 1]); /* it may be an apostrophe in a comment */
        } else if (suspect && byte == '$' && (sql[at + 1] < '0' || sql[at + 1] > '9')) {
            break;
        }
    }
    return at;
}

char *sql_without_passwords(const char *sql)
{
    size_t span = harmless_span(sql);
    char *copy;
    return asprintf(&copy, "%.*s%s", (int)span, sql, sql[span] ? "***" : "") < 0 ? NULL : copy;
}
