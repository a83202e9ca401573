/* A pool's recent changes, failures and leaks, and who caused them. */
#include "pool/events.h"

#include "base/thread.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct event {
    event_report_t report;
    char message[];
};

static THREAD_LOCAL actor_t *acting;

void events_act_as(actor_t *actor)
{
    acting = actor;
}

bool actor_dismissed(void)
{
    /* Relaxed: control_dismiss() takes each pool's lock after setting it. */
    return acting && PEEK(acting->dismissed);
}

static event_t *event_new(event_report_t report)
{
    size_t size = strlen(report.message) + 1;
    event_t *event = malloc(sizeof *event + size);
    if (event) {
        event->report = report;
        event->report.message = memcpy(event->message, report.message, size);
    }
    return event;
}

NEEDS(pool_lock) static event_t **slot_of(pool_t *pool, uint64_t number)
{
    return &pool->run.events[number % EVENTS_KEPT];
}

/* Slow statements can come by the thousand, and must not push out everything else. If they fill half of a
 * full list, the oldest of them is moved to the front, where the next event replaces it. */
NEEDS(pool_lock) static void sacrifice_slow_statement(pool_t *pool)
{
    uint64_t end = pool->run.event_count, oldest = 0, slow = 0;
    if (end < EVENTS_KEPT)
        return;
    for (uint64_t i = end - EVENTS_KEPT; i < end; i++)
        if (strcmp((*slot_of(pool, i))->report.kind, EVENT_SLOW_STATEMENT) == 0 && slow++ == 0)
            oldest = i;
    if (slow < EVENTS_KEPT / 2)
        return;
    event_t *victim = *slot_of(pool, oldest);
    for (; oldest > end - EVENTS_KEPT; oldest--)
        *slot_of(pool, oldest) = *slot_of(pool, oldest - 1);
    *slot_of(pool, oldest) = victim;
}

void event_add(pool_t *pool, int priority, const char *kind, const char *format, ...)
{
    char message[ERROR_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    event_report_t report = {.time = clock_read(CLOCK_REALTIME), .kind = kind, .message = message, .count = 1};
    if (acting) {
        report.by_actor = true;
        report.pid = acting->pid;
        report.uid = acting->uid;
    }

    /* An outage must not push out what happened before it. */
    event_t *last = pool->run.event_count > 0 ? pool->run.events[(pool->run.event_count - 1) % EVENTS_KEPT] : NULL;
    if (last && priority <= LOG_WARNING && !acting && !last->report.by_actor && strcmp(last->message, message) == 0) {
        last->report.time = report.time;
        last->report.count++;
        if (strcmp(kind, EVENT_SLOW_STATEMENT) == 0)
            log_note(pool, priority, "%s", message);
        return;
    }

    log_note(pool, priority, "%s", message);
    event_t *event = event_new(report);
    if (!event)
        return;
    sacrifice_slow_statement(pool);
    event_t **slot = slot_of(pool, pool->run.event_count++);
    free(*slot);
    *slot = event;
}

void events_clear(pool_t *pool)
{
    for (size_t i = 0; i < EVENTS_KEPT; i++) {
        free(pool->run.events[i]);
        pool->run.events[i] = NULL;
    }
    pool->run.event_count = 0;
}

pool_status_t events_visit(pool_t *pool, void (*visit)(void *arg, const event_report_t *event), void *arg)
{
    event_t *copies[EVENTS_KEPT];
    size_t count = 0;
    bool complete = true;

    lock_pool(pool);
    uint64_t first = pool->run.event_count > EVENTS_KEPT ? pool->run.event_count - EVENTS_KEPT : 0;
    for (uint64_t i = first; i < pool->run.event_count && complete; i++)
        complete = (copies[count++] = event_new(pool->run.events[i % EVENTS_KEPT]->report)) != NULL;
    unlock_pool(pool);

    for (size_t i = 0; i < count; i++) {
        if (complete)
            visit(arg, &copies[i]->report);
        free(copies[i]);
    }
    return complete ? POOL_OK : fail_no_memory();
}
