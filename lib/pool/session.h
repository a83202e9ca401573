/* The pool's own driver calls on an entry's session. The entry's owner makes them, with no lock. */
#ifndef LIBPOOL_SESSION_H
#define LIBPOOL_SESSION_H

#include "pool/pool_state.h"

/* Tries each host of entry->settings in turn. */
pool_status_t session_open(entry_t *entry, pool_error_t *error);
pool_status_t session_check_writable(entry_t *entry, pool_error_t *error);
/* Makes no round trip. */
bool session_is_alive(entry_t *entry);
/* Ends at `deadline` or after validation_timeout. */
bool session_validate(entry_t *entry, int64_t deadline);
bool session_reset(entry_t *entry, int64_t deadline);
void session_close(entry_t *entry);

/* These two are for a worker, while someone else may own the entry. */
bool session_cancel(entry_t *entry);
void session_free_locks(entry_t *entry);

/* Runs the destructor that pool_conn_set_data() was given. */
void session_drop_data(entry_t *entry);

#endif
