/* Checks, repairs and writes UTF-8. */
#ifndef LIBPOOL_UTF8_H
#define LIBPOOL_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* How many bytes at the start of `text` are UTF-8. */
size_t utf8_span(const char *text);
/* A copy in which each byte that is not UTF-8 is `backslash`, x and two hexadecimal digits, so that names
 * which differ stay different. free() it; NULL if out of memory. */
char *utf8_repair(const char *text, const char *backslash);
/* Writes one character, and returns its size: at most 4 bytes. */
size_t utf8_encode(uint32_t code, char *out);

#endif
