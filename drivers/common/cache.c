#include "cache.h"

#include <stdint.h>
#include <string.h>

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
    return &cache->buckets[hash % CACHE_BUCKETS];
}

static void unlink_item(cache_t *cache, cache_item_t *item)
{
    cache_item_t **link = bucket_of(cache, item->hash);
    while (*link != item)
        link = &(*link)->collision;
    *link = item->collision;
    *(item->newer ? &item->newer->older : &cache->newest) = item->older;
    *(item->older ? &item->older->newer : &cache->oldest) = item->newer;
    cache->count--;
}

void cache_item_init(cache_item_t *item, const char *sql)
{
    *item = (cache_item_t){.sql = sql, .hash = hash_text(sql)};
}

static cache_item_t *find(cache_t *cache, const char *sql)
{
    /* A loop repeats its statement, and a comparison costs a fraction of a hash. */
    if (cache->newest && strcmp(cache->newest->sql, sql) == 0)
        return cache->newest;
    size_t hash = hash_text(sql);
    cache_item_t *item = *bucket_of(cache, hash);
    while (item && (item->hash != hash || strcmp(item->sql, sql) != 0))
        item = item->collision;
    return item;
}

cache_item_t *cache_take(cache_t *cache, const char *sql)
{
    cache_item_t *item = find(cache, sql);
    if (item)
        unlink_item(cache, item);
    return item;
}

void cache_put(cache_t *cache, cache_item_t *item, size_t capacity)
{
    cache_item_t **bucket = bucket_of(cache, item->hash);
    item->collision = *bucket;
    *bucket = item;
    item->newer = NULL;
    item->older = cache->newest;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = item;
    cache->newest = item;
    cache->count++;
    if (cache->count > capacity)
        cache_trim(cache, capacity);
}

void cache_trim(cache_t *cache, size_t capacity)
{
    for (cache_item_t *oldest; cache->count > capacity && (oldest = cache->oldest);) {
        unlink_item(cache, oldest);
        cache->drop(oldest);
    }
}
