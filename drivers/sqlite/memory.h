/* Memory databases that several connections share. */
#ifndef LIBPOOL_SQLITE_MEMORY_H
#define LIBPOOL_SQLITE_MEMORY_H

#include "target.h"

/* A name that no other database of this process has, or NULL. free() it. */
char *memory_new_name(void);
/* Like sqlite3_open_v2(). The database then lasts until its keeper is closed. */
int memory_open(database_t *database, sqlite3 **db, int flags);

#endif
