/* One connection: opening, resetting and closing it. */
#ifndef LIBPOOL_SQLITE_SESSION_H
#define LIBPOOL_SQLITE_SESSION_H

#include "cache.h"
#include "names.h"
#include "target.h"

#include <sys/types.h>

typedef enum { CONTROL_BEGIN_READ, CONTROL_BEGIN_WRITE, CONTROL_COMMIT, CONTROL_ROLLBACK, CONTROL_COUNT } control_t;

struct libpool_session {
    sqlite3 *db;
    pool_target_t *target;
    unsigned state; /* POOL_SESSION_DIRTY and POOL_SESSION_COMMITTED */
    unsigned mode;  /* POOL_MODE_ bits */
    int open_results;
    bool has_turn;
    bool read_transaction;
    bool refuses_writes; /* the pool is read_only, and ready() has passed */
    bool file_read_only;
    bool shared_undone; /* a shared transaction was rolled back, and rollback() has not been called since */
    bool exposed;       /* the program has seen this handle */
    bool attached;      /* it may have other files open */

    /* The statement that the driver is running. */
    bool in_call;      /* false while the program uses the handle itself */
    bool must_finish;  /* too late to stop it, or it is a rollback */
    bool committing;   /* it is the commit slot's COMMIT */
    bool has_quotes;   /* it is being prepared, and has a double quote */
    bool rowid_reused; /* it inserted a row whose id is `rowid_before` */
    turn_t last_turn;
    unsigned effects; /* what the authorizer saw */
    int64_t patience; /* nanoseconds that it may still wait for locks */
    int64_t rowid_before;

    waiter_t waiter;
    pthread_mutex_t db_lock; /* held to change `db`, and by cut(), which so never meets a closed handle */
    int64_t login_timeout;   /* nanoseconds */
    dev_t device;
    ino_t inode;
    pool_session_t *next_abandoned;
    sqlite3_stmt *controls[CONTROL_COUNT];
    names_t quoted_columns; /* of statements with double quotes, for mask_literals() */
    size_t cache_size;
    cache_t cache;
};

pool_session_t *session_new(pool_target_t *target);
pool_status_t session_connect(pool_session_t *session, const pool_login_t *login, pool_error_t *error);
pool_status_t session_ready(pool_session_t *session, pool_error_t *error);
pool_status_t session_reset(pool_session_t *session, pool_error_t *error);
void session_disconnect(pool_session_t *session);
void session_free(pool_session_t *session);

#endif
