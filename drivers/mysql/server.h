/* The server at a session's other end: logging in, checking on it, and having it stop a statement. */
#ifndef LIBPOOL_MYSQL_SERVER_H
#define LIBPOOL_MYSQL_SERVER_H

#include <pool_driver.h>

/* Set by connect(), and not changed afterwards, so cancel() may read it from another thread. */
typedef struct {
    char address[320];
    char *run;   /* tells this run of the server from a later one, and from other servers */
    char *login; /* the account and its roles */
    unsigned long id, max_packet;
    bool mariadb, encrypted, has_init_connect;
} server_t;

/* connect.c */
pool_status_t session_dial(pool_session_t *session, const pool_login_t *login, bool to_cancel, pool_error_t *error);
pool_status_t session_connect(pool_session_t *session, const pool_login_t *login, pool_error_t *error);
pool_status_t session_ready(pool_session_t *session, pool_error_t *error);
pool_status_t session_reset(pool_session_t *session, pool_error_t *error);
pool_status_t session_ping(pool_session_t *session, pool_error_t *error);
pool_status_t session_check_writable(pool_session_t *session, pool_error_t *error);
void session_describe(pool_session_t *session, pool_description_t *description);
void session_disconnect(pool_session_t *session);

/* cancel.c */
#define SERVER_RUN_SQL "CONCAT_WS(' ', @@hostname, @@port, @@server_id, UUID_SHORT() >> 24)"
pool_status_t session_cancel(pool_session_t *session, const pool_login_t *login, pool_error_t *error);
pool_status_t session_recover(pool_session_t *session, pool_error_t *error);

#endif
