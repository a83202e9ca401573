/* Checks and repairs UTF-8. */
#ifndef LIBPOOL_UTF8_H
#define LIBPOOL_UTF8_H

#include <stddef.h>

/* How many bytes at the start of `text` are UTF-8. */
size_t utf8_span(const char *text);
/* A copy in which each byte that is not UTF-8 is `backslash`, x and two hexadecimal digits, so that names
 * which differ stay different. free() it; NULL if out of memory. */
char *utf8_repair(const char *text, const char *backslash);

#endif
