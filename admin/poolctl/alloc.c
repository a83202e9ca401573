/* Memory and strings. Running out of memory ends poolctl. */
#include "alloc.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *checked(void *allocated)
{
    if (!allocated) {
        fputs("poolctl: out of memory\n", stderr);
        exit(EXIT_FAILURE);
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

char *text_from(const char *pattern, va_list args)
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

void *grow(void *items, size_t count, size_t item_size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    bool full = (count & (count - 1)) == 0;
    return full ? checked(reallocarray(items, count ? 2 * count : 1, item_size)) : items;
}
