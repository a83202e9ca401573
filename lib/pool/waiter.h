/* One borrow, through all its waits: that of a thread, which sleeps, or of a job, which has no thread yet. */
#ifndef LIBPOOL_WAITER_H
#define LIBPOOL_WAITER_H

#include "base/heap.h"
#include "pool/entry.h"

typedef struct waiter waiter_t;

typedef enum {
    WAITING_NOWHERE,
    WAITING_FOR_CONNECTION,
    WAITING_FOR_GROUP, /* for its turn on the connection of a group commit */
    WAITING_TO_RETRY
} waiting_t;

/* Values of `signal`. */
enum { WAITER_ASLEEP, WAITER_NUDGED /* awake, or being woken */, WAITER_DONE };

struct waiter {
    /* Set by the borrower. */
    int64_t timeout_ms;
    int64_t limit; /* of the whole request, or NEVER */
    const char *site;
    /* A job's way to hear that a wait has ended. It runs with no lock, on any thread, and must not block. */
    void (*notify)(waiter_t *waiter);
    pid_t thread;
    bool holds_loan; /* its thread has a connection of this pool already */
    bool holds_pool; /* it has a reference to the pool */
    bool grouped;    /* it wants to share a commit */
    bool rerun;      /* its last group was undone by another member */

    int64_t since;   /* 0 until the borrow first has to wait for something */
    int64_t stopped; /* time in the queue that suspend_policy=block did not count */

    /* The queue's, under the lock of `pool`. */
    _Atomic(pool_t *) pool; /* sequentially consistent, like `withdrawn`; see queue_withdraw() */
    atomic_bool withdrawn;
    bool is_check; /* set by the pool's own check of the primary, which goes first and is not counted as waiting */
    bool sheds;    /* its timer is that of overload_timeout */
    bool kept;     /* the housekeeper keeps its time */
    bool leads;    /* it starts the next group, and must call turns_pass_lead() */
    bool queued;   /* it has had a place in the queue before */
    waiting_t waiting;
    waiter_t *ahead, *behind;
    heap_node_t timer;
    int64_t stopped_mark; /* the pool's stopped time when `stopped` was last brought up to date */
    atomic_uint signal;   /* a futex */

    /* How the wait ended. */
    entry_t *entry;
    waiter_t *follows; /* the member of a group commit that had the entry before it */
    kept_error_t failure;
};

typedef struct {
    waiter_t *first, *last;
    size_t length;
} waiter_list_t;

/* Calls each one's `notify`. A call from inside one of those only adds to the list, so the stack stays flat. */
void waiters_notify(waiter_list_t list);
void waiter_list_insert(waiter_list_t *list, waiter_t *waiter, waiter_t *behind);
void waiter_list_remove(waiter_list_t *list, waiter_t *waiter);

/* For a waiter that is in no list, and with no lock. Once woken, it may be gone at any moment. */
void waiter_wake(waiter_t *waiter);
void waiter_sleep_until_woken(waiter_t *waiter);

static inline bool waiter_is_done(const waiter_t *waiter)
{
    /* Acquired: a thread that sees this reads its outcome with no lock. */
    return atomic_load_explicit(&waiter->signal, memory_order_acquire) == WAITER_DONE;
}

#endif
