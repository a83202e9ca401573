/* One face for MariaDB Connector/C and Oracle's libmysqlclient. */
#ifndef LIBPOOL_MYSQL_CLIENT_H
#define LIBPOOL_MYSQL_CLIENT_H

#include "target.h"
#include "wire.h"

#include <errmsg.h>
#include <mysql.h>

#ifdef MARIADB_BASE_VERSION
typedef my_bool client_bool_t;
enum { CLIENT_PLAIN_WRITES_RAISE_SIGPIPE = false };
#define CLIENT_TRANSPORT(mysql) ((mysql)->net.pvio)
#define SERVER_MORE_RESULTS_EXISTS SERVER_MORE_RESULTS_EXIST
#else
typedef bool client_bool_t;
enum { CLIENT_PLAIN_WRITES_RAISE_SIGPIPE = true };
#define CLIENT_TRANSPORT(mysql) ((mysql)->net.vio)
#endif

/* One attempt to log in. */
typedef struct {
    MYSQL *mysql; /* made by client_connect(); the caller closes it, after a failure too */
    wire_t *wire;
    const pool_target_t *target;
    const pool_login_t *login;
    const char *database;
    unsigned port;      /* 0 for a Unix socket */
    bool bounded;       /* later calls time out too, since nobody will cut them */
    int system_error;   /* why the driver gave up, where it did so before the library */
    int64_t give_up_ms; /* on the monotonic clock */
} dial_t;

bool client_init(void);
bool client_connect(dial_t *dial);
/* To be called when mysql_stmt_fetch() has met the end of the rows. */
void client_rows_ended(MYSQL *mysql);

/* Both libraries drop the transport in the call that finds it dead. */
static inline bool client_connected(const MYSQL *mysql)
{
    return mysql && CLIENT_TRANSPORT(mysql);
}

/* Whether every reply has been read. */
static inline bool client_idle(const MYSQL *mysql)
{
    return mysql->status == MYSQL_STATUS_READY && !(mysql->server_status & SERVER_MORE_RESULTS_EXISTS);
}

/* Has the next execution take its columns from the server's reply, as both libraries do for CALL.
 * Otherwise they keep the names from the time of the prepare, and refuse a changed count only
 * after the statement has run. */
static inline void client_forget_columns(MYSQL_STMT *statement)
{
    statement->field_count = 0;
}

#endif
