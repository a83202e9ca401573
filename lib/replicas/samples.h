/* The primary's positions over time, oldest first. A replica's lag is the age of the oldest one that it lacks. */
#ifndef LIBPOOL_SAMPLES_H
#define LIBPOOL_SAMPLES_H

#include <stddef.h>
#include <stdint.h>

enum { LONGEST_POSITION = 1024, MOST_SAMPLES = 128 };

typedef struct {
    uint64_t number; /* rises from 1 */
    int64_t time;    /* when the primary was first seen there */
    char position[LONGEST_POSITION + 1];
} sample_t;

typedef struct {
    size_t count;
    sample_t list[MOST_SAMPLES];
} samples_t;

/* Adds it unless the primary has not moved. Old samples are thinned out, in a way that can only make a lag look longer.
 */
void samples_add(samples_t *samples, const char *position, int64_t now);
/* The oldest one with a higher number, or NULL. */
const sample_t *samples_after(const samples_t *samples, uint64_t number);

#endif
