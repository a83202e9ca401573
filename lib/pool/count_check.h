/* In test builds, checks the pool's counts against its entries and lists at every unlock. */
#ifndef LIBPOOL_COUNT_CHECK_H
#define LIBPOOL_COUNT_CHECK_H

#include "pool/pool_state.h"

#ifdef LIBPOOL_CHECK_COUNTS

#include <assert.h>

/* Walking more than this at every unlock would make the tests of large pools and queues quadratic. */
enum { MOST_CHECKED = 64 };

static inline void check_list(const waiter_list_t *list, waiting_t waiting)
{
    assert(!list->first == (list->length == 0) && !list->first == !list->last);
    if (list->length > MOST_CHECKED)
        return;
    size_t length = 0;
    for (const waiter_t *waiter = list->first; waiter; waiter = waiter->behind, length++)
        assert(waiter->waiting == waiting);
    assert(length == list->length);
}

NEEDS(pool_lock) static inline void check_counts(const pool_t *pool)
{
    const pool_run_t *run = &pool->run;
    check_list(&run->queue.borrowers, WAITING_FOR_CONNECTION);
    check_list(&run->queue.writers, WAITING_FOR_GROUP);
    assert(!run->queue.deadlines.top == (waiter_count(pool) == 0 && !run->queue.has_check));
    assert(run->queue.has_leader || !run->queue.writers.first);
    assert(run->queue.has_leader || !run->queue.open_group);
    assert(run->counters.created - run->counters.closed == run->open);
    if (PEEK(pool->entry_count) > MOST_CHECKED)
        return;
    size_t open = 0, counted = 0, under_way = 0;
    FOR_EACH_ENTRY (entry, pool) {
        open += entry->phase == PHASE_OPEN;
        counted += entry->counted;
        under_way += entry->phase == PHASE_OPENING && entry->counted;
    }
    assert(open == run->open && counted == run->counted && under_way == run->connects.under_way);
}

#else

static inline void check_counts(const pool_t *pool)
{
    (void)pool;
}

#endif

#endif
