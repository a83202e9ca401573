/* The state of the SQLite library as a whole, which the program shares with the driver. */
#ifndef LIBPOOL_SQLITE_LIBRARY_H
#define LIBPOOL_SQLITE_LIBRARY_H

#include <stdbool.h>

bool library_allows_threads(void);
/* For a child, inside fork(): finds out whether a thread of the parent held one of SQLite's global
 * mutexes. Never blocks. */
void library_inspect_after_fork(void);
/* If so, nobody will ever release it, and any call of SQLite may block for good. */
bool library_is_stuck(void);

#endif
