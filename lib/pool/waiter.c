/* Lists of waiters, and telling one that its wait has ended. */
#include "pool/waiter.h"

#include "base/thread.h"

static THREAD_LOCAL waiter_list_t *being_notified;

/* Puts it ahead of `behind`, or last if that is NULL. */
void waiter_list_insert(waiter_list_t *list, waiter_t *waiter, waiter_t *behind)
{
    waiter->behind = behind;
    waiter->ahead = behind ? behind->ahead : list->last;
    *(waiter->ahead ? &waiter->ahead->behind : &list->first) = waiter;
    *(behind ? &behind->ahead : &list->last) = waiter;
    list->length++;
}

void waiter_list_remove(waiter_list_t *list, waiter_t *waiter)
{
    *(waiter->ahead ? &waiter->ahead->behind : &list->first) = waiter->behind;
    *(waiter->behind ? &waiter->behind->ahead : &list->last) = waiter->ahead;
    list->length--;
}

void waiters_notify(waiter_list_t list)
{
    waiter_list_t *outer = being_notified;
    being_notified = outer ? outer : &list;
    for (waiter_t *waiter; (waiter = list.first);) {
        waiter_list_remove(&list, waiter);
        if (outer)
            waiter_list_insert(outer, waiter, NULL);
        else
            waiter->notify(waiter);
    }
    being_notified = outer;
}

void waiter_wake(waiter_t *waiter)
{
    if (waiter->notify) {
        waiter_list_t one = {0};
        waiter_list_insert(&one, waiter, NULL);
        waiters_notify(one);
        return;
    }
    /* Released, for the outcome. */
    atomic_uint *futex = &waiter->signal;
    if (atomic_exchange_explicit(futex, WAITER_DONE, memory_order_release) == WAITER_ASLEEP)
        futex_wake_one(futex);
}

void waiter_sleep_until_woken(waiter_t *waiter)
{
    /* Relaxed: waiter_is_done() acquires the outcome. */
    unsigned awake = WAITER_NUDGED;
    atomic_compare_exchange_strong_explicit(&waiter->signal, &awake, WAITER_ASLEEP, memory_order_relaxed,
                                            memory_order_relaxed);
    while (!waiter_is_done(waiter))
        futex_wait(&waiter->signal, WAITER_ASLEEP, NEVER);
}
