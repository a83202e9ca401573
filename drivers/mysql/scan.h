/* What a statement may do to its session, read from its words, since the server tells only part. */
#ifndef LIBPOOL_MYSQL_SCAN_H
#define LIBPOOL_MYSQL_SCAN_H

#include <stdbool.h>
#include <stddef.h>

enum {
    SQL_READS = 1 << 0,      /* its rows may be streamed, and it may be stopped half way */
    SQL_WRITES = 1 << 1,     /* it counts the rows that it matched */
    SQL_REPEATS = 1 << 2,    /* programs run it again and again, so it is worth preparing */
    SQL_CALLS = 1 << 3,      /* its results end with one that has no columns */
    SQL_MAY_COMMIT = 1 << 4, /* it may end the open transaction and keep some of its work */
    SQL_COMMITS = 1 << 5,    /* committing is what it is for */
    SQL_CONTROLS = 1 << 6,   /* it begins or ends a transaction */
    SQL_SOILS = 1 << 7,      /* it may leave something behind in the session */
    SQL_REDEFINES = 1 << 8,  /* the same text may mean something else afterwards */
    SQL_DEFINES = 1 << 9,    /* it may have a body with semicolons in it */
    SQL_TEMPORARY = 1 << 10, /* it makes or drops a temporary table */
    SQL_VARIABLES = 1 << 11, /* it names a user variable */
};

typedef struct {
    const char *at;
    bool backslash_escapes;
} scanner_t;

typedef struct {
    unsigned traits;
    size_t statements, placeholders;
} scan_t;

/* Reads up to the next semicolon, passing over empty statements. Finds none at the end. */
scan_t scan_statement(scanner_t *scanner);
/* The sum of all that is left. */
scan_t scan_all(scanner_t scanner);
/* Moves past the next placeholder and returns it, or NULL. */
const char *scan_placeholder(scanner_t *scanner);

#endif
