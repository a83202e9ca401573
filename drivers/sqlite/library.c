/* The state of the SQLite library as a whole, which the program shares with the driver. */
#include "library.h"

#include <sqlite3.h>
#include <stdatomic.h>
#include <stddef.h>

static bool stuck; /* written only inside fork(), while the child has one thread */

/* A handle that asks for a mutex gets none only in single-thread mode. */
bool library_allows_threads(void)
{
    static atomic_bool known_to_allow;
    if (known_to_allow || stuck)
        return true;
    sqlite3 *db = NULL;
    int code = sqlite3_open_v2(":memory:", &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_FULLMUTEX, NULL);
    bool allows = code == SQLITE_OK ? sqlite3_db_mutex(db) != NULL : sqlite3_threadsafe() != 0;
    sqlite3_close(db);
    if (code == SQLITE_OK && allows)
        known_to_allow = true;
    return allows;
}

void library_inspect_after_fork(void)
{
    static const int mutexes[] = {SQLITE_MUTEX_STATIC_MAIN, SQLITE_MUTEX_STATIC_MEM, SQLITE_MUTEX_STATIC_OPEN,
                                  SQLITE_MUTEX_STATIC_PRNG, SQLITE_MUTEX_STATIC_LRU, SQLITE_MUTEX_STATIC_PMEM,
                                  SQLITE_MUTEX_STATIC_VFS1};
    for (size_t i = 0; i < sizeof mutexes / sizeof *mutexes && !stuck; i++) {
        sqlite3_mutex *mutex = sqlite3_mutex_alloc(mutexes[i]);
        stuck = sqlite3_mutex_try(mutex) != SQLITE_OK;
        if (!stuck)
            sqlite3_mutex_leave(mutex);
    }
}

bool library_is_stuck(void)
{
    return stuck;
}
