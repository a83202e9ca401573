#include "cache.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BUCKET_COUNT = 32 };

/* Eight bytes a step, since this runs for every statement. */
static size_t hash_text(const char *text)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    size_t size = strlen(text);
    uint64_t hash = size;
    uint64_t word = 0;
    if (size < sizeof word)
        memcpy(&word, text, size);
    else {
        for (size_t at = 0; at + sizeof word < size; at += sizeof word) {
            memcpy(&word, text + at, sizeof word);
            hash = (hash ^ word) * odd;
            hash ^= hash >> 32;
        }
        memcpy(&word, text + size - sizeof word, sizeof word);
    }
    hash = (hash ^ word ^ (word >> 32)) * odd;
    return (size_t)(hash >> 32);
}

static cache_item_t **bucket_of(cache_t *cache, size_t hash)
{
    return &cache->buckets[hash & (cache->bucket_count - 1)];
}

static void add_to_bucket(cache_t *cache, cache_item_t *item)
{
    cache_item_t **bucket = bucket_of(cache, item->hash);
    item->collision = *bucket;
    item->link = bucket;
    if (*bucket)
        (*bucket)->link = &item->collision;
    *bucket = item;
}

/* False if memory ran out. */
static bool double_buckets(cache_t *cache)
{
    size_t count = cache->bucket_count ? 2 * cache->bucket_count : FIRST_BUCKET_COUNT;
    cache_item_t **buckets = calloc(count, sizeof(cache_item_t *));
    if (!buckets)
        return false;
    free(cache->buckets);
    cache->buckets = buckets;
    cache->bucket_count = count;
    for (cache_item_t *item = cache->oldest; item; item = item->newer)
        add_to_bucket(cache, item);
    return true;
}

static void subtract(cache_t *cache, const cache_item_t *item)
{
    cache->count--;
    cache->cost -= item->cost;
}

static void unlink_item(cache_t *cache, cache_item_t *item)
{
    *item->link = item->collision;
    if (item->collision)
        item->collision->link = item->link;
    *(item->newer ? &item->newer->older : &cache->newest) = item->older;
    *(item->older ? &item->older->newer : &cache->oldest) = item->newer;
    subtract(cache, item);
}

static void drop_last(cache_t *cache)
{
    cache_item_t *item = cache->last;
    cache->last = NULL;
    subtract(cache, item);
    cache->drop(item);
}

/* Moves `last` into the list and the buckets. Not inlined, so that cache_put() stays short. */
__attribute__((noinline)) static void file_last(cache_t *cache)
{
    if (cache->count > cache->bucket_count && !double_buckets(cache)) {
        drop_last(cache);
        return;
    }
    cache_item_t *item = cache->last;
    add_to_bucket(cache, item);
    item->newer = NULL;
    item->older = cache->newest;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = item;
    cache->newest = item;
}

void cache_item_init(cache_item_t *item, const char *sql)
{
    *item = (cache_item_t){.sql = sql, .cost = strlen(sql), .hash = hash_text(sql)};
}

cache_item_t *cache_take(cache_t *cache, const char *sql)
{
    cache_item_t *item = cache->last;
    if (item && strcmp(item->sql, sql) == 0) {
        cache->last = NULL;
        subtract(cache, item);
        return item;
    }
    if (!cache->newest)
        return NULL;
    size_t hash = hash_text(sql);
    item = *bucket_of(cache, hash);
    while (item && (item->hash != hash || strcmp(item->sql, sql) != 0))
        item = item->collision;
    if (item)
        unlink_item(cache, item);
    return item;
}

static bool is_over(const cache_t *cache, size_t capacity)
{
    return cache->count > capacity || cache->cost > CACHE_BUDGET;
}

void cache_put(cache_t *cache, cache_item_t *item, size_t capacity)
{
    if (cache->last)
        file_last(cache);
    cache->last = item;
    cache->count++;
    cache->cost += item->cost;
    if (item->cost > CACHE_LARGEST_ITEM)
        drop_last(cache);
    if (is_over(cache, capacity))
        cache_trim(cache, capacity);
}

void cache_trim(cache_t *cache, size_t capacity)
{
    for (cache_item_t *oldest; is_over(cache, capacity) && (oldest = cache->oldest);) {
        unlink_item(cache, oldest);
        cache->drop(oldest);
    }
    if (capacity > 0)
        return;
    if (cache->last)
        drop_last(cache);
    free(cache->buckets);
    *cache = (cache_t){.drop = cache->drop};
}
