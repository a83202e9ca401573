/* Makes a commit to a memory database wait for its readers, on SQLite before 3.40.1.
 *
 * There memdb keeps new readers out once a writer has begun, but grants the exclusive lock while
 * earlier ones are still reading. So the readers are counted here, around memdb's own locking. */
#include "memory_locks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { FIRST_CORRECT_VERSION = 3040001 };

/* One for each database. Its files own it together, since a stray handle may outlive the pool. */
typedef struct {
    sqlite3_io_methods methods; /* first, so that a file's methods lead here */
    const sqlite3_io_methods *memdb;
    size_t level_offset; /* of each file's lock level, which follows memdb's part of the file */
    atomic_uint files;
    pthread_mutex_t lock; /* makes memdb's lock and the count of readers change together */
    int readers;          /* files with any lock, the writer included */
} locks_t;

static locks_t *locks_of(const sqlite3_file *file)
{
    return (locks_t *)file->pMethods;
}

static int *level_of(sqlite3_file *file)
{
    return (int *)(void *)((char *)file + locks_of(file)->level_offset);
}

static int change_level(sqlite3_file *file, int level, int (*change)(sqlite3_file *, int))
{
    locks_t *locks = locks_of(file);
    pthread_mutex_lock(&locks->lock);
    int code = level == SQLITE_LOCK_EXCLUSIVE && locks->readers > 1 ? SQLITE_BUSY : change(file, level);
    if (code == SQLITE_OK) {
        locks->readers += (level != SQLITE_LOCK_NONE) - (*level_of(file) != SQLITE_LOCK_NONE);
        *level_of(file) = level;
    }
    pthread_mutex_unlock(&locks->lock);
    return code;
}

static int lock_file(sqlite3_file *file, int level)
{
    return change_level(file, level, locks_of(file)->memdb->xLock);
}

static int unlock_file(sqlite3_file *file, int level)
{
    return change_level(file, level, locks_of(file)->memdb->xUnlock);
}

static int close_file(sqlite3_file *file)
{
    locks_t *locks = locks_of(file);
    file->pMethods = locks->memdb;
    if (--locks->files == 0) {
        pthread_mutex_destroy(&locks->lock);
        free(locks);
    }
    return file->pMethods->xClose(file);
}

static locks_t *locks_new(const sqlite3_io_methods *methods, const sqlite3_vfs *memdb)
{
    locks_t *locks = malloc(sizeof *locks);
    if (!locks)
        return NULL;
    *locks = (locks_t){.methods = *methods,
                       .memdb = methods,
                       .level_offset = (size_t)memdb->szOsFile,
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    locks->methods.xLock = lock_file;
    locks->methods.xUnlock = unlock_file;
    locks->methods.xClose = close_file;
    return locks;
}

static sqlite3_file *file_of(sqlite3 *db)
{
    sqlite3_file *file = NULL;
    sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    return file;
}

int memory_locks_file_size(const sqlite3_vfs *memdb)
{
    return memdb->szOsFile + (int)sizeof(int);
}

int memory_locks_repair(sqlite3 *db, sqlite3 *keeper, const sqlite3_vfs *memdb)
{
    if (sqlite3_libversion_number() >= FIRST_CORRECT_VERSION)
        return SQLITE_OK;
    sqlite3_file *file = file_of(db);
    locks_t *locks = keeper ? locks_of(file_of(keeper)) : locks_new(file->pMethods, memdb);
    if (!locks)
        return SQLITE_NOMEM;
    locks->files++;
    file->pMethods = &locks->methods;
    *level_of(file) = SQLITE_LOCK_NONE;
    return SQLITE_OK;
}
