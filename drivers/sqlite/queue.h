/* The writer queue: one turn, taken in order of arrival. */
#ifndef LIBPOOL_SQLITE_QUEUE_H
#define LIBPOOL_SQLITE_QUEUE_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A session, as one who sleeps. */
typedef struct waiter {
    sem_t bell;       /* ends a sleep; a sleeper checks why, so a spare ring does no harm */
    atomic_uint stop; /* while not 0, no wait goes on; set before the bell rings */
    struct waiter *next;
    pthread_t thread;
} waiter_t;

typedef struct {
    pthread_mutex_t lock; /* guards the rest, and each waiter's `next` and `thread`; never held in a sleep */
    waiter_t *holder;
    waiter_t *head, *tail;
    int64_t head_since;
    bool head_rung; /* the head was told of a free turn, and watches the clock from then on */
} queue_t;

typedef enum { TURN_TAKEN, TURN_STOPPED, TURN_HELD_ELSEWHERE, TURN_HELD_BY_CALLER } turn_t;

/* Sleeps until the bell rings, a signal comes or `deadline` (see monotonic.h) passes. */
void waiter_sleep(waiter_t *waiter, int64_t deadline);

void queue_init(queue_t *queue);
void queue_destroy(queue_t *queue);
/* Waits for at most `*patience` nanoseconds, and subtracts what it waited. */
turn_t queue_take(queue_t *queue, waiter_t *waiter, int64_t *patience);
void queue_give(queue_t *queue);

#endif
