/* Sharing a hook, and destroying its argument after the last use. */
#include "config/hooks.h"

#include <stdlib.h>

hook_t *hook_share(hook_t *hook)
{
    /* Relaxed: the caller's own reference keeps it alive. */
    if (hook)
        atomic_fetch_add_explicit(&hook->references, 1, memory_order_relaxed);
    return hook;
}

void hook_drop(hook_t *hook)
{
    /* Acquire and release: every use comes before the destructor. */
    if (!hook || atomic_fetch_sub_explicit(&hook->references, 1, memory_order_acq_rel) > 1)
        return;
    if (hook->destroy)
        hook->destroy(hook->arg);
    free(hook);
}

bool hooks_match(const hook_t *a, const hook_t *b)
{
    return a && b ? a->on_connect == b->on_connect && a->on_password == b->on_password && a->arg == b->arg : a == b;
}
