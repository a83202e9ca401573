/* The process-wide locks, in one place so that fork() can take them all.
 *
 * Lock order: loader_lock, watchdog_lock, registry_lock, a pool's lock, an entry's lock, leaf_lock. */
#ifndef LIBPOOL_LOCKS_H
#define LIBPOOL_LOCKS_H

#include "pool.h"

#include <pthread.h>

extern pthread_mutex_t loader_lock;   /* the loaded drivers; held while one initialises */
extern pthread_mutex_t watchdog_lock; /* starting and stopping the watchdog */
extern pthread_mutex_t registry_lock; /* the list of pools, and their names */
extern pthread_mutex_t leaf_lock;     /* spare entries and the logger: a few stores at a time */

pool_status_t process_check_fork_handlers(void);

#endif
