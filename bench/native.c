/* libpool, with each read made on the native handle. The statement is kept for as long as its session lasts. */
#ifdef ON_MYSQL
#include "plain_mysql.h"
#else
#include "plain_sqlite.h"
#endif
#include "pooled.h"

typedef pool_conn_t lease_t;
#define CAN_READ
#include "race.h"

static void *start(const char *url, int connections)
{
    return open_full(url, connections);
}

static inline lease_t take(void *pool)
{
    return borrow(pool);
}

static inline void give(void *pool, lease_t lease)
{
    (void)pool;
    pool_release(lease);
}

static bool read_row(lease_t lease, int id)
{
    void *handle = pool_native(lease);
    statement_t reader = pool_conn_data(lease);
    if (!reader) {
        reader = prepare(handle, READ_SQL);
        check(pool_conn_set_data(lease, reader, finalize));
    }
    return plain_read(reader, id);
}
