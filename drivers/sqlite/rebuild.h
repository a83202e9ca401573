/* Refusing the DROP TABLE of a rebuild that would empty other tables. */
#ifndef LIBPOOL_SQLITE_REBUILD_H
#define LIBPOOL_SQLITE_REBUILD_H

#include "session.h"

/* For each write, when it has been prepared, and before each run of one that may copy. */
void rebuild_note(pool_session_t *session, sqlite3_stmt *handle, unsigned effects);
/* For a DROP TABLE that is about to run. */
pool_status_t rebuild_check_drop(pool_session_t *session, sqlite3_stmt *drop, pool_error_t *error);

#endif
