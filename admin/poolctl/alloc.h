/* What every part of poolctl needs: exit statuses, messages, memory, and reading replies. */
#ifndef POOLCTL_ALLOC_H
#define POOLCTL_ALLOC_H

#include <cJSON.h>
#include <stdbool.h>
#include <stddef.h>

typedef enum { EXIT_DONE = 0, EXIT_REFUSED = 1, EXIT_USAGE = 2, EXIT_NOBODY = 3 } exit_status_t;

/* One line on standard error, safe for a terminal. */
__attribute__((format(printf, 1, 2))) void complain(const char *pattern, ...);

/* Without memory, these exit with a message. main() makes cJSON allocate through them too. */
void *checked(void *allocated);
void *allocate(size_t size); /* zeroed */
char *copy(const char *text);
__attribute__((format(printf, 1, 2))) char *text_of(const char *pattern, ...);
/* Adds to the end of *text, which may be NULL, after `separator` if it is not. */
__attribute__((format(printf, 3, 4))) void append(char **text, const char *separator, const char *pattern, ...);
/* For an array that is grown only by this function: makes room for the item at index `count`. */
void *grow(void *items, size_t count, size_t item_size);

/* Members of an object that may be NULL. One that is missing or of another type is NULL, "" or 0. */
const cJSON *member(const cJSON *object, const char *name);
const char *member_text(const cJSON *object, const char *name);
double member_number(const cJSON *object, const char *name);

#endif
