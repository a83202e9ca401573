/* A session's prepared statements, keyed by their text, in order of last use.
 *
 * A statement leaves the cache while it runs, so the same SQL nested in itself simply misses, and
 * nothing in use is ever dropped. */
#ifndef LIBPOOL_DRIVERS_CACHE_H
#define LIBPOOL_DRIVERS_CACHE_H

#include <stdbool.h>
#include <stddef.h>

/* The first member of a driver's statement, which owns `sql`. */
typedef struct cache_item {
    const char *sql;
    size_t hash;
    struct cache_item *newer, *older, *collision;
} cache_item_t;

enum { CACHE_BUCKETS = 128 };

/* Starts zeroed, with `drop` set. */
typedef struct {
    void (*drop)(cache_item_t *item);
    cache_item_t *newest, *oldest;
    size_t count;
    cache_item_t *buckets[CACHE_BUCKETS];
} cache_t;

void cache_item_init(cache_item_t *item, const char *sql);
/* Removes and returns the statement with this text, or NULL. */
cache_item_t *cache_take(cache_t *cache, const char *sql);
/* Adds `item` as the newest, then trims. */
void cache_put(cache_t *cache, cache_item_t *item, size_t capacity);
/* Drops the oldest until at most `capacity` are left. */
void cache_trim(cache_t *cache, size_t capacity);

#endif
