/* What a forked child may do with the databases of its parent. */
#ifndef LIBPOOL_SQLITE_FORK_H
#define LIBPOOL_SQLITE_FORK_H

#include "session.h"

void fork_abandon(pool_session_t *session, pool_forked_t where);
void fork_renew_target(pool_target_t *target);
/* Why this process must not open `database`, or NULL. First closes the handles that it inherited. */
const char *fork_prepare_open(const database_t *database);

#endif
