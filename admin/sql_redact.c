/* Makes the program's own text fit to be shown: valid UTF-8, and no password. */
#include "sql_redact.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* 0 at the end or at a fault. mbrtowc() would depend on the program's locale. */
static size_t character_size(const unsigned char *bytes)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (*bytes < 0x80)
        return *bytes != 0;
    if (*bytes < 0xC0 || *bytes > 0xF4)
        return 0;
    size_t size = *bytes >= 0xF0 ? 4 : *bytes >= 0xE0 ? 3 : 2;
    uint32_t code = *bytes & (0x7Fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3Fu);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[size] && code <= 0x10FFFF && !surrogate ? size : 0;
}

size_t utf8_span(const char *text)
{
    size_t span = 0;
    for (size_t size; (size = character_size((const unsigned char *)text + span));)
        span += size;
    return span;
}

char *utf8_repair(const char *text, const char *backslash)
{
    size_t size = strlen(text) + 1;
    for (const char *fault = text; *(fault += utf8_span(fault)); fault++)
        size += strlen(backslash) + 2;
    char *copy = malloc(size);
    if (!copy)
        return NULL;
    for (char *end = copy;; text++) {
        size_t span = utf8_span(text);
        end = mempcpy(end, text, span);
        text += span;
        *end = '\0';
        if (!*text)
            return copy;
        end += sprintf(end, "%sx%02X", backslash, (unsigned char)*text);
    }
}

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
