/* Names, numbers, durations and booleans, as people type them. */
#ifndef LIBPOOL_PARSE_H
#define LIBPOOL_PARSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DURATION_MAX_MS (INT64_C(3650) * 24 * 60 * 60 * 1000)

static inline char ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Equal but for letter case, spaces, `_` and `-`. */
bool names_match(const char *a, const char *b);
/* What follows `prefix` in `name`, matched in the same way, or NULL. */
const char *name_after(const char *name, const char *prefix);

/* Finds what a misspelt name meant: start with {.typed = name}, then offer every known name. */
typedef struct {
    const char *typed;
    const char *nearest;
    size_t distance;
} suggestion_t;
void suggestion_offer(suggestion_t *suggestion, const char *known);

/* Each ignores spaces around the text, and returns false if it is anything else. */
bool parse_count(const char *text, int64_t *count);
bool parse_duration(const char *text, int64_t *ms); /* whole milliseconds, at most DURATION_MAX_MS */
bool parse_boolean(const char *text, bool *value);

#endif
