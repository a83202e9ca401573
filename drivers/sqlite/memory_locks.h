/* Makes a commit to a memory database wait for its readers, on SQLite before 3.40.1. */
#ifndef LIBPOOL_SQLITE_MEMORY_LOCKS_H
#define LIBPOOL_SQLITE_MEMORY_LOCKS_H

#include <sqlite3.h>

/* How much room a file of `memdb` needs for that. */
int memory_locks_file_size(const sqlite3_vfs *memdb);
/* For a handle that was just opened. `keeper` is the database's first handle, or NULL if `db` is. */
int memory_locks_repair(sqlite3 *db, sqlite3 *keeper, const sqlite3_vfs *memdb);

#endif
