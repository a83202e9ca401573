/* What the fuzz targets share. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define require(property) ((property) ? (void)0 : broken(__FILE__, __LINE__, #property))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline _Noreturn void broken(const char *file, int line, const char *property)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, property);
    abort();
}

/* The input up to its first NUL, in memory of just that size, so that reading past it is caught. */
static inline char *text_of(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    require(text);
    return text;
}

#endif
