/* The bag: a pool's entries, and how they enter, circulate and leave. */
#ifndef LIBPOOL_BAG_H
#define LIBPOOL_BAG_H

#include "pool/pool_state.h"

/* Takes the first idle entry, with no lock. Starting at the front lets the rest time out. */
entry_t *bag_scan(pool_t *pool, uint64_t state);

/* Acts on the gate after `entry` went idle with no lock. The pool may have been closed since. */
void bag_returned(pool_t *pool, entry_t *entry);
/* With no lock: the owner lets go of a healthy entry. */
void bag_give_back(pool_t *pool, entry_t *entry);
/* With no lock: the owner lets go of an entry that must be closed. */
void bag_lock_and_retire(pool_t *pool, entry_t *entry, close_reason_t reason);
/* With no lock: the owner passes entry->news on to the other connections to that server. */
void bag_spread_news(entry_t *entry);

/* A reserved entry in PHASE_OPENING, which holds the pool. NULL if out of memory. */
NEEDS(pool_lock) entry_t *bag_add(pool_t *pool);
/* The end of an entry that has no session. The caller holds the pool too. */
NEEDS(pool_lock) void bag_vacate(pool_t *pool, entry_t *entry);
/* The owner makes it idle, or retires it if it was evicted. */
NEEDS(pool_lock) void bag_park(pool_t *pool, entry_t *entry);
/* Takes an open entry off the books. It has yet to be closed. */
NEEDS(pool_lock) void bag_count_as_closed(pool_t *pool, entry_t *entry, close_reason_t reason);
/* The owner hands it to a worker to close. */
NEEDS(pool_lock) void bag_retire(pool_t *pool, entry_t *entry, close_reason_t reason);
/* The same after a check or a loan: an earlier eviction gives the reason, and a loss is reported. */
NEEDS(pool_lock) void bag_retire_unfit(pool_t *pool, entry_t *entry, close_reason_t reason);
/* Frees its place for a new connection. */
NEEDS(pool_lock) void bag_free_place(pool_t *pool, entry_t *entry);

typedef enum { EVICTION_NONE, EVICTION_CLOSED, EVICTION_MARKED } eviction_t;
/* Retires it now if it is idle, and else when its owner lets go. */
NEEDS(pool_lock) eviction_t bag_evict(pool_t *pool, entry_t *entry, close_reason_t reason);
NEEDS(pool_lock) void bag_evict_all(pool_t *pool, close_reason_t reason, uint64_t *closed, uint64_t *marked);

NEEDS(pool_lock) size_t bag_on_loan(const pool_t *pool);

/* Follows any change: shrinks, serves waiters, and starts what work is due. */
NEEDS(pool_lock) void bag_settle(pool_t *pool);

#endif
