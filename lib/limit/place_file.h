/* The file behind shared_limit. It knows no pool, and its user makes one call at a time.
 *
 * A *place* is the right to one connection, held as a lock on one byte. The kernel releases the locks of a
 * process that dies, so nothing goes stale. No call waits for another process, so one that is stopped
 * holds up nobody. The file's content is the limit, a note, and the requests of pools that want a place.
 * Requests only decide who goes first, and each lapses unless it is renewed. */
#ifndef LIBPOOL_PLACE_FILE_H
#define LIBPOOL_PLACE_FILE_H

#include "base/error.h"

typedef struct place_file place_file_t;

/* What the other pools want, as one pool sees it. */
typedef struct {
    size_t limit;
    size_t in_use;        /* by all, this one included */
    size_t above_limit;   /* this one's places that a lowered limit no longer has */
    size_t wanted;        /* by all the others together */
    size_t ahead;         /* others that ask, and go before this one */
    size_t with_none;     /* others that ask, and have no place */
    size_t fewest;        /* places that the poorest asker has; SIZE_MAX if nobody asks */
    int64_t longest_wait; /* of an asker with no place */
} survey_t;

/* What one pool has found out for all. Any of them may overwrite it at any moment, so a reader checks the seal. */
typedef struct {
    int64_t asked_at, taken_at; /* on the wall clock */
    uint64_t seal;
    int32_t status;
    char text[1028];
} place_note_t;

/* Creates it with `limit` if it is missing or empty. Any other file must be one of ours. */
pool_status_t place_file_open(const char *path, size_t limit, place_file_t **file, pool_error_t *error);
/* Gives up every place. Accepts NULL. */
void place_file_close(place_file_t *file);
/* Inside fork(), in the child: leaves the places to the parent. */
void place_file_forked(place_file_t *file);

pool_status_t place_file_set_limit(place_file_t *file, size_t limit, pool_error_t *error);
pool_status_t place_file_survey(place_file_t *file, survey_t *survey, pool_error_t *error);
/* Asks for `count` more places, or renews the request. 0 withdraws it. */
void place_file_ask(place_file_t *file, size_t count);

/* Gives zeros if there is none. */
void place_file_read_note(const place_file_t *file, place_note_t *note);
/* A note that is lost only has another pool find the same out. */
void place_file_write_note(const place_file_t *file, const place_note_t *note);

size_t place_file_held(const place_file_t *file);
/* Takes a free place, if the limit leaves one. */
bool place_file_take(place_file_t *file, size_t limit);
/* Gives back places until `count` are left, the highest first. */
void place_file_keep(place_file_t *file, size_t count);

#endif
