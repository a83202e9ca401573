/* Memory and strings. Running out of memory ends poolctl. */
#ifndef POOLCTL_ALLOC_H
#define POOLCTL_ALLOC_H

#include <stdarg.h>
#include <stddef.h>

/* None of these returns NULL. main() makes cJSON allocate through them too. */
void *checked(void *allocated);
void *allocate(size_t size); /* zeroed */
char *copy(const char *text);
__attribute__((format(printf, 1, 2))) char *text_of(const char *pattern, ...);
__attribute__((format(printf, 1, 0))) char *text_from(const char *pattern, va_list args);
/* Appends `separator` and the formatted text to *text. If *text is NULL, it becomes the formatted text alone. */
__attribute__((format(printf, 3, 4))) void append(char **text, const char *separator, const char *pattern, ...);
/* For an array that is grown only by this function: makes room for the item at index `count`. */
void *grow(void *items, size_t count, size_t item_size);

#endif
