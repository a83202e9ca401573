/* Borrowers who wait, in order of arrival. */
#ifndef LIBPOOL_QUEUE_H
#define LIBPOOL_QUEUE_H

#include "pool/pool_state.h"

/* A running thread may take an entry ahead of a waiter that has waited less than this. Strict order
 * would cost a context switch for every loan once a queue has formed. */
#define OVERTAKING_TIME MILLISECOND

/* One call of pool_acquire(), through all its attempts. */
typedef struct {
    int64_t timeout_ms;
    int64_t since;   /* 0 until the borrow first has to wait for something */
    int64_t stopped; /* time in the queue that suspend_policy=block did not count */
} request_t;

int64_t request_deadline(const pool_t *pool, const request_t *request);

/* With no lock: gives an entry in use, or fails. */
pool_status_t queue_wait(pool_t *pool, request_t *request, entry_t **entry);
/* With no lock: counts and reports a borrow that ran out of time outside the queue. */
pool_status_t queue_give_up(pool_t *pool, const request_t *request);

/* The rest need the lock. */

/* Hands idle entries to waiters while there are both. */
void queue_serve(pool_t *pool);
/* The same for one entry that just went idle, though a fresh waiter is only woken to look. */
void queue_offer(pool_t *pool, entry_t *entry);
/* Applies a change of options or suspension to those who wait. */
void queue_review(pool_t *pool);
/* Turns away the newest of those beyond max_waiters. */
void queue_shed(pool_t *pool);
void queue_fail_all(pool_t *pool, pool_status_t status);
int64_t queue_first_deadline(const pool_t *pool);

#endif
