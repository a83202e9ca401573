/* The program's functions that a pool calls when it connects. Configurations and settings share them by count. */
#ifndef LIBPOOL_HOOKS_H
#define LIBPOOL_HOOKS_H

#include "pool.h"

#include <stdatomic.h>

typedef enum { HOOK_CONNECT, HOOK_PASSWORD, HOOK_COUNT } hook_id_t;

typedef struct {
    atomic_size_t references;
    pool_transaction_fn *on_connect; /* one of these two is set */
    pool_password_fn *on_password;
    void *arg;
    void (*destroy)(void *arg);
} hook_t;

/* Each of these accepts NULL. */
hook_t *hook_share(hook_t *hook);
/* May call the program, so never under a lock. */
void hook_drop(hook_t *hook);
bool hooks_match(const hook_t *a, const hook_t *b);

#endif
