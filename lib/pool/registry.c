/* The pools of the process: their memory, their names, and finding them. */
#include "pool/registry.h"

#include "base/locks.h"
#include "control/steer.h"
#include "pool/events.h"
#include "pool/stats.h"
#include "pool/watchdog.h"
#include "pool/worker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* All under registry_lock. */
static pool_t *pools, *spares, *orphans;
static unsigned unnamed_count;

static bool is_taken(const char *name)
{
    for (const pool_t *pool = pools; pool; pool = pool->next)
        if (pool->listing != LISTING_NONE && strcmp(pool->name, name) == 0)
            return true;
    return false;
}

static pool_status_t choose_name(settings_t *settings)
{
    option_value_t *value = &settings->values[OPTION_POOL_NAME];
    if (value->text)
        return is_taken(value->text) ? fail(POOL_CONFIG, "pool_name \"%s\" is taken in this process", value->text)
                                     : POOL_OK;
    char name[32];
    do
        snprintf(name, sizeof name, "pool-%u", ++unnamed_count);
    while (is_taken(name));
    return value_assign(value, &(option_value_t){.text = name});
}

static unsigned least_used_hint_slot(void)
{
    size_t users[HINTS] = {0};
    for (const pool_t *pool = pools; pool; pool = pool->next)
        users[pool->hint_slot]++;
    unsigned best = 0;
    for (unsigned slot = 1; slot < HINTS; slot++)
        if (users[slot] < users[best])
            best = slot;
    return best;
}

static pool_t *obtain(void)
{
    pool_t *pool = spares;
    if (pool)
        spares = pool->next;
    else if ((pool = aligned_alloc(_Alignof(pool_t), sizeof *pool))) {
        memset(pool, 0, sizeof *pool);
        pthread_mutex_init(&pool->lock, NULL);
    }
    return pool;
}

static void start_life(pool_t *pool, settings_t *settings, char *source)
{
    /* Under the lock, since a late release from the pool's last life may still look in. */
    lock_pool(pool);
    memset(pool->name, 0, sizeof *pool - offsetof(pool_t, name));
    snprintf(pool->name, sizeof pool->name, "%s", settings_text(settings, OPTION_POOL_NAME));
    pool->source = source;
    pool->driver = settings->endpoint->driver;
    pool->hint_slot = least_used_hint_slot();
    pool->resume_at = NEVER;
    POKE(pool->references, 1);
    POKE(pool->period_ends, 0);
    stats_keep_time_locked(pool, clock_coarse());
    install_settings(pool, settings);
    update_gate(pool);
    unlock_pool(pool);

    pool->listing = LISTING_NAMED;
    pool->next = NULL;
    pool_t **link = &pools;
    while (*link)
        link = &(*link)->next;
    *link = pool;
}

pool_status_t registry_create(settings_t *settings, char *source, pool_t **pool)
{
    pthread_mutex_lock(&registry_lock);
    pool_status_t status = choose_name(settings);
    *pool = status == POOL_OK ? obtain() : NULL;
    if (*pool)
        start_life(*pool, settings, source);
    else if (status == POOL_OK)
        status = fail_no_memory();
    pthread_mutex_unlock(&registry_lock);

    if (status != POOL_OK) {
        settings_drop(settings);
        free(source);
    }
    return status;
}

static void set_listing(pool_t *pool, listing_t listing)
{
    pthread_mutex_lock(&registry_lock);
    pool->listing = listing;
    pthread_mutex_unlock(&registry_lock);
}

void registry_publish(pool_t *pool)
{
    set_listing(pool, LISTING_SHOWN);
}

void registry_withdraw(pool_t *pool)
{
    set_listing(pool, LISTING_NONE);
}

static void move_to(pool_t **list, pool_t *pool)
{
    pool_t **link = &pools;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    pool->next = *list;
    *list = pool;
}

void registry_recycle(pool_t *pool)
{
    worker_reap(pool);
    pthread_mutex_lock(&registry_lock);
    lock_pool(pool);
    settings_t *settings = pool->settings;
    pool->settings = NULL;
    FOR_EACH_ENTRY (entry, pool)
        entry_recycle(entry);
    POKE(pool->entry_count, 0);
    events_clear(pool);
    free(pool->source);
    pool->source = NULL;
    unlock_pool(pool);
    move_to(&spares, pool);
    pthread_mutex_unlock(&registry_lock);

    settings_drop(settings);
    watchdog_stop_if_unused();
}

bool registry_is_empty(void)
{
    pthread_mutex_lock(&registry_lock);
    bool empty = !pools;
    pthread_mutex_unlock(&registry_lock);
    return empty;
}

pool_t *registry_first(void)
{
    return pools;
}

pool_t *registry_first_spare(void)
{
    return spares;
}

void registry_forget_closed(void)
{
    for (pool_t *pool = pools, *next; pool; pool = next) {
        next = pool->next;
        if (pool->listing != LISTING_SHOWN)
            move_to(&orphans, pool);
    }
}

pool_status_t control_list(pool_list_t *list)
{
    pthread_mutex_lock(&registry_lock);
    size_t most = 1;
    for (const pool_t *pool = pools; pool; pool = pool->next)
        most++;
    *list = (pool_list_t){.pools = malloc(most * sizeof *list->pools)};
    for (pool_t *pool = pools; pool && list->pools; pool = pool->next) {
        /* The program's reference lasts until after the pool is withdrawn. */
        if (pool->listing == LISTING_SHOWN)
            hold_pool(list->pools[list->count++] = pool);
    }
    pthread_mutex_unlock(&registry_lock);
    return list->pools ? POOL_OK : fail_no_memory();
}

void control_list_free(pool_list_t *list)
{
    for (size_t i = 0; i < list->count; i++)
        drop_pool(list->pools[i]);
    free(list->pools);
    *list = (pool_list_t){0};
}

void control_dismiss(actor_t *actor)
{
    POKE(actor->dismissed, true);
    pthread_mutex_lock(&registry_lock);
    for (pool_t *pool = pools; pool; pool = pool->next) {
        lock_pool(pool);
        announce_change(pool);
        unlock_pool(pool);
    }
    pthread_mutex_unlock(&registry_lock);
}

const char *control_name(const pool_t *pool)
{
    return pool->name;
}

const char *control_driver(const pool_t *pool)
{
    return pool->driver->name;
}

const char *control_source(const pool_t *pool)
{
    return pool->source;
}
