/* The limit for SQLite: each thread has a private connection, with its statements prepared once.
 * Writers take turns by SQLite's own busy_timeout. */
#include <sqlite3.h>

typedef struct {
    sqlite3 *db;
    sqlite3_stmt *reader, *writer, *begin, *commit;
} * lease_t;
#define CAN_READ
#define CAN_WRITE
#include "race.h"

static void *start(const char *url, int connections)
{
    (void)connections;
    return (void *)(url + strlen("sqlite://"));
}

static inline lease_t take(void *path)
{
    static _Thread_local lease_t own;
    if (own)
        return own;
    own = calloc(1, sizeof *own);
    if (!own || sqlite3_open_v2(path, &own->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL))
        die("cannot open the database");
    if (sqlite3_busy_timeout(own->db, 5000) || sqlite3_exec(own->db, "PRAGMA synchronous=NORMAL", NULL, NULL, NULL) ||
        sqlite3_prepare_v2(own->db, READ_SQL, -1, &own->reader, NULL) ||
        sqlite3_prepare_v2(own->db, WRITE_SQL, -1, &own->writer, NULL) ||
        sqlite3_prepare_v2(own->db, "BEGIN IMMEDIATE", -1, &own->begin, NULL) ||
        sqlite3_prepare_v2(own->db, "COMMIT", -1, &own->commit, NULL))
        die(sqlite3_errmsg(own->db));
    return own;
}

static inline void give(void *path, lease_t lease)
{
    (void)path, (void)lease;
}

static bool run(sqlite3_stmt *statement)
{
    sqlite3_step(statement);
    return sqlite3_reset(statement) == SQLITE_OK;
}

static bool read_row(lease_t lease, int id)
{
    sqlite3_bind_int(lease->reader, 1, id);
    bool right = sqlite3_step(lease->reader) == SQLITE_ROW && sqlite3_column_text(lease->reader, 0)[0] == 'n' &&
                 sqlite3_column_int64(lease->reader, 1) >= 0;
    return sqlite3_reset(lease->reader) == SQLITE_OK && right;
}

static bool write_row(lease_t lease, int id)
{
    sqlite3_bind_int(lease->writer, 1, id);
    return run(lease->begin) && read_row(lease, id) && run(lease->writer) && run(lease->commit);
}
