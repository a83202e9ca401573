/* Plain SQLite: each thread has a private connection, with its statements prepared once.
 * Writers take turns by SQLite's own busy_timeout. */
#include "plain_sqlite.h"

typedef const plain_t *lease_t;
#define CAN_READ
#define CAN_WRITE
#include "race.h"

static void *start(const char *url, int connections)
{
    (void)connections;
    return (void *)url;
}

static inline lease_t take(void *url)
{
    static _Thread_local plain_t own;
    if (!own.db)
        own = open_plain(url);
    return &own;
}

static inline void give(void *url, lease_t lease)
{
    (void)url, (void)lease;
}

static bool read_row(lease_t lease, int id)
{
    return plain_read(lease->reader, id);
}

static bool write_row(lease_t lease, int id)
{
    return run(lease->begin) && plain_read_and_update(lease, id) && run(lease->commit);
}
