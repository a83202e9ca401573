/* For operators: finding the pools of the process, and who is steering them. */
#include "control/control.h"
#include "pool/events.h"
#include "pool/registry.h"
#include "replicas/replicas.h"

#include <stdlib.h>
#include <string.h>

pool_status_t control_list(pool_list_t *list)
{
    mutex_lock(&registry_lock);
    size_t most = 1;
    for (const pool_t *pool = registry_first(); pool; pool = pool->next)
        most++;
    *list = (pool_list_t){.pools = malloc(most * sizeof *list->pools)};
    for (pool_t *pool = registry_first(); pool && list->pools; pool = pool->next) {
        /* The program's reference lasts until after the pool is withdrawn. */
        if (pool->listing == LISTING_SHOWN)
            hold_pool(list->pools[list->count++] = pool);
    }
    mutex_unlock(&registry_lock);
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
    mutex_lock(&registry_lock);
    for (pool_t *pool = registry_first(); pool; pool = pool->next) {
        lock_pool(pool);
        announce_change(pool);
        unlock_pool(pool);
    }
    mutex_unlock(&registry_lock);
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

void control_act_as(actor_t *actor)
{
    events_act_as(actor);
}

/* The events of a pool and its parts, in order of time. */
typedef struct {
    event_report_t *events; /* which own their messages */
    size_t count;
    bool complete;
} history_t;

static void add_to_history(void *arg, const event_report_t *event)
{
    history_t *history = arg;
    char *message = strdup(event->message);
    event_report_t *events = message ? realloc(history->events, (history->count + 1) * sizeof *events) : NULL;
    if (!events) {
        free(message);
        history->complete = false;
        return;
    }
    history->events = events;
    size_t place = history->count++;
    for (; place > 0 && events[place - 1].time > event->time; place--)
        events[place] = events[place - 1];
    events[place] = *event;
    events[place].message = message;
}

pool_status_t control_events(pool_t *pool, void (*visit)(void *arg, const event_report_t *event), void *arg)
{
    if (!replicas_of(pool))
        return events_visit(pool, visit, arg);
    history_t history = {.complete = true};
    bool visited = events_visit(pool, add_to_history, &history) == POOL_OK;
    FOR_EACH_PART (part, pool)
        visited = visited && events_visit(part, add_to_history, &history) == POOL_OK;
    for (size_t i = 0; i < history.count; i++) {
        if (visited && history.complete)
            visit(arg, &history.events[i]);
        free((char *)history.events[i].message);
    }
    free(history.events);
    return visited && history.complete ? POOL_OK : fail_no_memory();
}
