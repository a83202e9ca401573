/* Names, numbers, durations and booleans, as people type them. Nothing here depends on the locale. */
#include "config/parse.h"

#include <string.h>

enum { LONGEST_NAME = 64 };

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *skip_spaces(const char *text)
{
    while (is_space(*text))
        text++;
    return text;
}

/* The next character of a name that counts, in lower case; NUL at its end. */
static char next_letter(const char **name)
{
    while (**name == '_' || **name == '-' || is_space(**name))
        ++*name;
    char c = **name;
    if (c)
        ++*name;
    return ascii_lower(c);
}

const char *name_after(const char *name, const char *prefix)
{
    for (char c; (c = next_letter(&prefix));)
        if (c != next_letter(&name))
            return NULL;
    return name;
}

bool names_match(const char *a, const char *b)
{
    const char *rest = name_after(a, b);
    return rest && !next_letter(&rest);
}

/* Levenshtein distance, over the characters that count. */
static size_t edit_distance(const char *typed, const char *known)
{
    char letters[LONGEST_NAME];
    size_t row[LONGEST_NAME + 1] = {0};
    size_t length = 0;
    for (char c; length < LONGEST_NAME && (c = next_letter(&typed)); row[length] = length)
        letters[length++] = c;

    for (char c; (c = next_letter(&known));) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replace = diagonal + (letters[i - 1] != c);
            size_t add_or_drop = 1 + (row[i] < row[i - 1] ? row[i] : row[i - 1]);
            diagonal = row[i];
            row[i] = replace < add_or_drop ? replace : add_or_drop;
        }
    }
    return row[length];
}

void suggestion_offer(suggestion_t *suggestion, const char *known)
{
    size_t distance = edit_distance(suggestion->typed, known);
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = known;
        suggestion->distance = distance;
    }
}

/* A decimal number as digits / scale. Returns what follows it, or NULL. */
static const char *parse_decimal(const char *text, int64_t *digits, int64_t *scale)
{
    const int64_t most = INT64_C(100000000000000000);
    text = skip_spaces(text);
    bool negative = *text == '-';
    if (negative || *text == '+')
        text++;

    bool any = false, fraction = false;
    *digits = 0;
    *scale = 1;
    for (;; text++) {
        if (*text == '.' && !fraction) {
            fraction = true;
            continue;
        }
        if (!is_digit(*text))
            break;
        if (*digits >= most || *scale >= most)
            return NULL;
        *digits = *digits * 10 + (*text - '0');
        *scale *= fraction ? 10 : 1;
        any = true;
    }
    if (negative)
        *digits = -*digits;
    return any ? skip_spaces(text) : NULL;
}

bool parse_count(const char *text, int64_t *count)
{
    int64_t scale;
    const char *rest = parse_decimal(text, count, &scale);
    /* "1.000" is one to some people and a thousand to others. */
    return rest && !*rest && scale == 1;
}

static bool is_word(const char *text, const char *word)
{
    for (; *word; word++, text++)
        if (ascii_lower(*text) != *word)
            return false;
    return !*skip_spaces(text);
}

bool parse_duration(const char *text, int64_t *ms)
{
    static const struct {
        int64_t ms;
        const char *names[5];
    } units[] = {
        {1, {"", "ms", "msec", "millisecond", "milliseconds"}},
        {1000, {"s", "sec", "secs", "second", "seconds"}},
        {60000, {"m", "min", "mins", "minute", "minutes"}},
        {3600000, {"h", "hr", "hrs", "hour", "hours"}},
        {86400000, {"d", "day", "days"}},
    };
    int64_t digits, scale;
    const char *unit = parse_decimal(text, &digits, &scale);
    /* A bare "30.000" is as ambiguous as it is in a count. */
    if (!unit || (!*unit && scale > 1))
        return false;

    for (size_t u = 0; u < sizeof units / sizeof *units; u++) {
        for (size_t n = 0; n < 5 && units[u].names[n]; n++) {
            if (!is_word(unit, units[u].names[n]))
                continue;
            int64_t scaled;
            if (__builtin_mul_overflow(digits, units[u].ms, &scaled) || scaled % scale != 0)
                return false;
            *ms = scaled / scale;
            return *ms >= -DURATION_MAX_MS && *ms <= DURATION_MAX_MS;
        }
    }
    return false;
}

bool parse_boolean(const char *text, bool *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (is_word(skip_spaces(text), words[i])) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}
