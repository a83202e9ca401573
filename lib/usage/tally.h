/* What a statement or a call site has cost. Times are in nanoseconds. */
#ifndef LIBPOOL_TALLY_H
#define LIBPOOL_TALLY_H

#include <stddef.h>
#include <stdint.h>

typedef enum { TABLE_STATEMENTS, TABLE_SITES, TABLE_COUNT } table_id_t;

typedef struct {
    int64_t count;      /* calls, or loans */
    int64_t total, max; /* the time that they ran, or were held */
    union {
        struct {
            int64_t errors, rows;
        };
        struct {
            int64_t sql, wait;
            int64_t native; /* the rest of the loans that had the native handle, where the pool sees no SQL */
        };
    };
} tally_t;

static inline void tally_add(tally_t *sum, const tally_t *part)
{
    sum->count += part->count;
    sum->total += part->total;
    if (part->max > sum->max)
        sum->max = part->max;
    /* These three cover a statement's members too. */
    sum->sql += part->sql;
    sum->wait += part->wait;
    sum->native += part->native;
}

typedef struct {
    char *text; /* NULL for the sum of all that did not fit */
    tally_t tally;
} tally_line_t;

/* A copy of a table, costliest first. */
typedef struct {
    tally_line_t *lines;
    size_t count;
} tally_list_t;

void tally_list_sort(tally_list_t *list);
void tally_list_free(tally_list_t *list);

#endif
