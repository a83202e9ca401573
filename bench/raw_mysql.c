/* The limit for MySQL: each thread has a private connection, with its statement prepared once. */
#include "plain_mysql.h"

typedef statement_t lease_t;
#define CAN_READ
#include "race.h"

static void *start(const char *url, int connections)
{
    (void)connections;
    mysql_library_init(0, NULL, NULL);
    return strrchr(url, ':') + 1;
}

/* The login is the one that scripts/server creates. */
static inline lease_t take(void *port)
{
    static _Thread_local MYSQL_STMT *reader;
    if (reader)
        return reader;
    MYSQL *db = mysql_init(NULL);
    if (!mysql_real_connect(db, "127.0.0.1", "app", "secret", "shop", (unsigned)strtoul(port, NULL, 10), NULL, 0))
        die(mysql_error(db));
    reader = prepare(db, READ_SQL);
    return reader;
}

static inline void give(void *port, lease_t lease)
{
    (void)port, (void)lease;
}

static bool read_row(lease_t reader, int id)
{
    return plain_read(reader, id);
}
