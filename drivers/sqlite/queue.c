/* The writer queue: one turn, taken in order of arrival. */
#include "queue.h"

#include "monotonic.h"

/* How long running threads may overtake the head. A change of writer costs a context switch and
 * the new writer's page cache, which is more than a short transaction takes. */
#define OVERTAKING_TIME (2 * MILLISECOND)

void waiter_init(waiter_t *waiter)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&waiter->bell, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&waiter->bell_lock, NULL);
}

void waiter_destroy(waiter_t *waiter)
{
    pthread_cond_destroy(&waiter->bell);
    pthread_mutex_destroy(&waiter->bell_lock);
}

void waiter_wake(waiter_t *waiter)
{
    pthread_mutex_lock(&waiter->bell_lock);
    waiter->rung = true;
    pthread_mutex_unlock(&waiter->bell_lock);
    pthread_cond_signal(&waiter->bell);
}

void waiter_sleep(waiter_t *waiter, int64_t deadline)
{
    struct timespec until = {.tv_sec = (time_t)(deadline / SECOND), .tv_nsec = (long)(deadline % SECOND)};
    pthread_mutex_lock(&waiter->bell_lock);
    if (!waiter->rung)
        pthread_cond_timedwait(&waiter->bell, &waiter->bell_lock, &until);
    waiter->rung = false;
    pthread_mutex_unlock(&waiter->bell_lock);
}

/* Not pthread_self(), which a new thread often inherits from one that has ended. */
static unsigned long thread_number(void)
{
    static atomic_ulong count;
    static _Thread_local unsigned long number;
    if (!number)
        number = ++count;
    return number;
}

void waiter_claim(waiter_t *waiter)
{
    atomic_store_explicit(&waiter->thread, thread_number(), memory_order_relaxed);
}

void queue_init(queue_t *queue)
{
    *queue = (queue_t){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void queue_destroy(queue_t *queue)
{
    pthread_mutex_destroy(&queue->lock);
}

static void set_head(queue_t *queue, waiter_t *head)
{
    queue->head = head;
    queue->head_since = monotonic_now();
    queue->head_rung = false;
}

static void join(queue_t *queue, waiter_t *waiter)
{
    waiter->next = NULL;
    if (queue->tail)
        queue->tail->next = waiter;
    else
        set_head(queue, waiter);
    queue->tail = waiter;
}

static void leave(queue_t *queue, waiter_t *waiter)
{
    waiter_t *before = NULL;
    if (queue->head == waiter)
        set_head(queue, waiter->next);
    else {
        for (before = queue->head; before->next != waiter;)
            before = before->next;
        before->next = waiter->next;
    }
    if (queue->tail == waiter)
        queue->tail = before;
}

/* Hands a free turn to the first waiter once it has waited long enough. Until then that waiter is
 * only woken, once, and any thread may take the turn. It is woken under the lock, because afterwards
 * its session may be freed. */
static void offer(queue_t *queue)
{
    waiter_t *head = queue->head;
    if (queue->holder || !head)
        return;
    if (monotonic_now() - queue->head_since >= OVERTAKING_TIME) {
        queue->holder = head;
        leave(queue, head);
        waiter_wake(head);
    } else if (!queue->head_rung) {
        queue->head_rung = true;
        waiter_wake(head);
    }
}

static turn_t wait_in_line(queue_t *queue, waiter_t *waiter, int64_t deadline)
{
    join(queue, waiter);
    while (queue->holder != waiter) {
        bool first = queue->head == waiter;
        int64_t now = monotonic_now();
        if (first && !queue->holder) {
            queue->holder = waiter;
            leave(queue, waiter);
        } else if (waiter->stop || now >= deadline) {
            leave(queue, waiter);
            if (waiter->stop)
                return TURN_STOPPED;
            bool own =
                queue->holder && atomic_load_explicit(&queue->holder->thread, memory_order_relaxed) == thread_number();
            return own ? TURN_HELD_BY_CALLER : TURN_HELD_ELSEWHERE;
        } else {
            int64_t overdue = queue->head_since + OVERTAKING_TIME;
            int64_t until = first && queue->head_rung && now < overdue ? least(overdue, deadline) : deadline;
            pthread_mutex_unlock(&queue->lock);
            waiter_sleep(waiter, until);
            pthread_mutex_lock(&queue->lock);
        }
    }
    return TURN_TAKEN;
}

turn_t queue_take(queue_t *queue, waiter_t *waiter, int64_t *patience)
{
    turn_t turn = TURN_TAKEN;
    pthread_mutex_lock(&queue->lock);
    offer(queue);
    if (!queue->holder)
        queue->holder = waiter;
    else {
        int64_t start = monotonic_now();
        turn = wait_in_line(queue, waiter, start + *patience);
        *patience -= monotonic_now() - start;
    }
    pthread_mutex_unlock(&queue->lock);
    return turn;
}

void queue_give(queue_t *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->holder = NULL;
    offer(queue);
    pthread_mutex_unlock(&queue->lock);
}
