/* libzdb. It is GPL, and nothing but this program links it. */
#include <stdio.h>
#include <zdb.h>

typedef Connection_T lease_t;
#define CAN_READ
#include "race.h"

static void *start(const char *url, int connections)
{
    ConnectionPool_T pool = ConnectionPool_new(URL_new(url));
    /* The maximum may not go below the initial size, which starts at 5. */
    ConnectionPool_setMaxConnections(pool, connections > 5 ? connections : 5);
    ConnectionPool_setInitialConnections(pool, connections);
    ConnectionPool_start(pool);
    return pool;
}

/* It never waits for a connection, so its users poll. */
static inline lease_t take(void *pool)
{
    Connection_T connection;
    while (!(connection = ConnectionPool_getConnection(pool)))
        usleep(100);
    return connection;
}

static inline void give(void *pool, lease_t lease)
{
    (void)pool;
    Connection_close(lease);
}

static bool read_row(lease_t lease, int id)
{
    PreparedStatement_T statement = Connection_prepareStatement(lease, READ_SQL);
    PreparedStatement_setInt(statement, 1, id);
    ResultSet_T rows = PreparedStatement_executeQuery(statement);
    return ResultSet_next(rows) && ResultSet_getString(rows, 1)[0] == 'n' && ResultSet_getLLong(rows, 2) >= 0;
}
