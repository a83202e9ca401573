/* When to open a connection, and what follows from the attempt. */
#ifndef LIBPOOL_CONNECTOR_H
#define LIBPOOL_CONNECTOR_H

#include "pool/pool_state.h"

/* Whether an attempt should start now. If one will be due later, the housekeeper is told. */
NEEDS(pool_lock) bool connector_is_due(pool_t *pool);
/* A worker's work: one attempt, made without the lock. */
NEEDS(pool_lock) void connector_run(pool_t *pool);
/* Cuts short the attempt of an entry that has just been marked evicted. */
NEEDS(pool_lock) void connector_cut_attempt(pool_t *pool, entry_t *entry);
NEEDS(pool_lock) void connector_note_failure(pool_t *pool, const pool_error_t *error);
/* The login or the target has changed, so the next attempt need not wait. */
NEEDS(pool_lock) void connector_forgive(pool_t *pool);
/* How long one attempt may take, all hosts together. */
int64_t connector_longest_attempt_ms(const settings_t *settings);

#endif
