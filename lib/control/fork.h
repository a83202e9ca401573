/* What fork() does to pools. */
#ifndef LIBPOOL_FORK_H
#define LIBPOOL_FORK_H

#include "pool.h"

/* Fails if the handlers could not be installed when the library was loaded. */
pool_status_t fork_check_handlers(void);

#endif
