/* The limit for MySQL: each thread has a private connection, with its statement prepared once. */
#include <mysql.h>

typedef MYSQL_STMT *lease_t;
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
    reader = mysql_stmt_init(db);
    if (!reader || mysql_stmt_prepare(reader, READ_SQL, strlen(READ_SQL)))
        die(mysql_error(db));
    return reader;
}

static inline void give(void *port, lease_t lease)
{
    (void)port, (void)lease;
}

static bool read_row(lease_t reader, int id)
{
    char name[64] = "";
    long long hits = -1;
    MYSQL_BIND in = {.buffer_type = MYSQL_TYPE_LONG, .buffer = &id};
    MYSQL_BIND out[] = {{.buffer_type = MYSQL_TYPE_STRING, .buffer = name, .buffer_length = sizeof name},
                        {.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = &hits}};
    bool fetched = !mysql_stmt_bind_param(reader, &in) && !mysql_stmt_execute(reader) &&
                   !mysql_stmt_bind_result(reader, out) && !mysql_stmt_fetch(reader);
    mysql_stmt_free_result(reader);
    return fetched && name[0] == 'n' && hits >= 0;
}
