/* Memory databases that several connections share. */
#ifndef LIBPOOL_SQLITE_MEMORY_H
#define LIBPOOL_SQLITE_MEMORY_H

#include <sqlite3.h>
#include <stdatomic.h>

/* A name that no other database of this process has, or NULL. free() it. */
char *memory_new_name(void);
/* Like sqlite3_open_v2(). The database then lasts until `*keeper`, which starts as NULL, is closed. */
int memory_open(const char *name, _Atomic(sqlite3 *) *keeper, sqlite3 **db, int flags);

#endif
