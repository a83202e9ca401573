/* Conversions between kinds of value that lose nothing. None depends on the locale. */
#ifndef LIBPOOL_VALUE_H
#define LIBPOOL_VALUE_H

#include "pool.h"

enum { NUMBER_TEXT_SIZE = 32 };

bool value_to_int(const pool_value_t *value, int64_t *result);
bool value_to_real(const pool_value_t *value, double *result);
/* For POOL_INT and POOL_REAL. Returns the length. */
size_t value_print(const pool_value_t *value, char text[NUMBER_TEXT_SIZE]);

#define MALFORMED_VALUE "was not made by pool_int(), pool_text() or the like, or is NULL with a size"

/* The index of the first value that a driver could not use, or `count`. */
static inline size_t first_malformed(const pool_value_t *values, size_t count)
{
    size_t i = 0;
    while (i < count && (unsigned)values[i].type <= POOL_BLOB && (values[i].type < POOL_TEXT || values[i].as.bytes))
        i++;
    return i;
}

#endif
