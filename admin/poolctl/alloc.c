/* Messages, memory, and reading replies. */
#include "alloc.h"

#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *checked(void *allocated)
{
    if (!allocated) {
        fputs("poolctl: out of memory\n", stderr);
        exit(EXIT_REFUSED);
    }
    return allocated;
}

void *allocate(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

char *copy(const char *text)
{
    return checked(strdup(text));
}

__attribute__((format(printf, 1, 0))) static char *text_from(const char *pattern, va_list args)
{
    char *text;
    return checked(vasprintf(&text, pattern, args) < 0 ? NULL : text);
}

char *text_of(const char *pattern, ...)
{
    va_list args;
    va_start(args, pattern);
    char *text = text_from(pattern, args);
    va_end(args);
    return text;
}

void append(char **text, const char *separator, const char *pattern, ...)
{
    va_list args;
    va_start(args, pattern);
    char *more = text_from(pattern, args);
    va_end(args);
    char *whole = *text ? text_of("%s%s%s", *text, separator, more) : copy(more);
    free(more);
    free(*text);
    *text = whole;
}

void complain(const char *pattern, ...)
{
    va_list args;
    va_start(args, pattern);
    char *message = text_from(pattern, args);
    va_end(args);
    char *safe = text_escaped(message);
    fflush(stdout);
    fprintf(stderr, "poolctl: %s\n", safe);
    free(safe);
    free(message);
}

void *grow(void *items, size_t count, size_t item_size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    bool full = (count & (count - 1)) == 0;
    return full ? checked(reallocarray(items, count ? 2 * count : 1, item_size)) : items;
}

const cJSON *member(const cJSON *object, const char *name)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
}

const char *member_text(const cJSON *object, const char *name)
{
    const char *text = cJSON_GetStringValue(member(object, name));
    return text ? text : "";
}

double member_number(const cJSON *object, const char *name)
{
    const cJSON *number = member(object, name);
    return cJSON_IsNumber(number) ? number->valuedouble : 0;
}
