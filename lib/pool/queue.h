/* Borrowers who wait, in order of arrival: threads and jobs alike. */
#ifndef LIBPOOL_QUEUE_H
#define LIBPOOL_QUEUE_H

#include "pool/pool_state.h"

/* A running thread may take an entry ahead of a waiter that has waited less than this. Strict order
 * would cost a context switch for every loan once a queue has formed. */
#define OVERTAKING_TIME MILLISECOND

/* When the borrow runs out of time, by its own timeout or its request's limit. */
int64_t waiter_deadline(const pool_t *pool, const waiter_t *waiter);

/* Each of these two ends with waiter->entry in use, with waiter->failure, or, after a pause, with neither.
 * A thread returns then. A job returns at once, and is notified. */
WITHOUT(pool_lock) void queue_wait(pool_t *pool, waiter_t *waiter);
WITHOUT(pool_lock) void queue_pause(pool_t *pool, waiter_t *waiter, int64_t until);
/* Counts a borrow that ran out of time outside the queue, and sets its failure. */
WITHOUT(pool_lock) void queue_give_up(pool_t *pool, waiter_t *waiter);
/* From any thread: ends this wait, and every later one, with POOL_CANCELLED. */
WITHOUT(pool_lock) void queue_withdraw(waiter_t *waiter);

/* Whether a group may take another member. An eviction holds the lock too, so none joins after it. */
NEEDS(pool_lock) bool queue_may_follow(const pool_t *pool, const waiter_t *member);
/* For turns.c: the first takes a waiter out and tells it nothing; the second puts a writer among the borrowers. */
NEEDS(pool_lock) void queue_leave(pool_t *pool, waiter_t *waiter);
NEEDS(pool_lock) void queue_add_borrower(pool_t *pool, waiter_t *waiter);

/* Hands idle entries to waiters while there are both. */
NEEDS(pool_lock) void queue_serve(pool_t *pool);
/* The same for one entry that just went idle, though a fresh waiter is only woken to look. */
NEEDS(pool_lock) void queue_offer(pool_t *pool, entry_t *entry);
/* Ends the waits and pauses whose time has come. Returns when the next one will. */
NEEDS(pool_lock) int64_t queue_expire(pool_t *pool);
/* Applies a change of options or suspension to those who wait. */
NEEDS(pool_lock) void queue_review(pool_t *pool);
/* Turns away the newest of those beyond max_waiters. */
NEEDS(pool_lock) void queue_shed(pool_t *pool);
NEEDS(pool_lock) void queue_fail_all(pool_t *pool, pool_status_t status);

#endif
