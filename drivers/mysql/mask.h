/* Takes the literals and comments out of SQL, for statistics and logs. */
#ifndef LIBPOOL_MYSQL_MASK_H
#define LIBPOOL_MYSQL_MASK_H

#include "lexer.h"

/* How far the dialect can be relied on to tell where a string ends. */
typedef enum {
    TRUST_FULLY,
    TRUST_BUT_FOR_QUOTES, /* it is a guess, and "a" may be a name or a string */
    TRUST_NOT,            /* the text may have been read in another */
} trust_t;

/* Writes at most `size` bytes with their NUL. The output ends early where a literal could get through. */
void mask_literals(const char *sql, dialect_t dialect, trust_t trust, char *out, size_t size);

#endif
