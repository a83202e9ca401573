/* A session's prepared statements, keyed by their text, in order of last use.
 *
 * A statement leaves the cache while it runs, so the same SQL nested in itself simply misses, and
 * nothing in use is ever dropped. */
#ifndef LIBPOOL_DRIVERS_CACHE_H
#define LIBPOOL_DRIVERS_CACHE_H

#include <stdbool.h>
#include <stddef.h>

/* What one cache may cost, in bytes. An item that costs over a quarter of it is never kept, since it
 * would push out many small ones that are used more often. */
enum { CACHE_BUDGET = 16 * 1024 * 1024, CACHE_LARGEST_ITEM = CACHE_BUDGET / 4 };

/* The first member of a driver's statement, which owns `sql`. */
typedef struct cache_item {
    const char *sql;
    size_t cost; /* bytes held here and on the server; the driver may change it while the item is out */
    size_t hash;
    struct cache_item *newer, *older;
    struct cache_item *collision, **link; /* the next in its bucket, and the pointer to this one */
} cache_item_t;

/* Starts zeroed, with `drop` set. cache_trim(cache, 0) frees all that it holds. */
typedef struct {
    void (*drop)(cache_item_t *item);
    cache_item_t *last; /* the last one put, kept outside the list and the buckets since it is often the next taken */
    cache_item_t *newest, *oldest;
    size_t count, cost; /* with `last` */
    cache_item_t **buckets;
    size_t bucket_count; /* a power of two, or 0 */
} cache_t;

/* The cost starts as the length of `sql`. */
void cache_item_init(cache_item_t *item, const char *sql);
/* Removes and returns the statement with this text, or NULL. */
cache_item_t *cache_take(cache_t *cache, const char *sql);
/* Adds `item` as the newest, then trims. It may drop `item` itself. */
void cache_put(cache_t *cache, cache_item_t *item, size_t capacity);
/* Drops the oldest until at most `capacity` are left, and they fit the budget. */
void cache_trim(cache_t *cache, size_t capacity);

#endif
