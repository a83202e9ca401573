/* The servers' and the client libraries' error numbers, and the status that each stands for. */
#ifndef LIBPOOL_MYSQL_ERROR_CODE_H
#define LIBPOOL_MYSQL_ERROR_CODE_H

#include "client.h"

/* Numbers that each library's header lacks, or gives other names. */
enum {
    CHANGED_SINCE_READ = 1020,
    TABLE_READ_ONLY = 1036,
    NODE_NOT_READY = 1047,
    AMBIGUOUS_COLUMN = 1052,
    SHUTTING_DOWN = 1053,
    CONNECTION_ABORTED = 1152,
    PACKET_TOO_LARGE = 1153,
    NEW_CONNECTION_ABORTED = 1184,
    LOCK_WAIT_TIMEOUT = 1205,
    DEADLOCK = 1213,
    OPTION_PREVENTS = 1290,
    INTERRUPTED = 1317,
    NO_DEFAULT_VALUE = 1364,
    XA_DEADLOCK = 1614,
    READ_ONLY_TRANSACTION = 1792,
    READ_ONLY_MODE = 1836,
    MARIADB_KILLED = 1927,
    MARIADB_TIME_LIMIT = 1969,
    LOCAL_FILE_REFUSED = 2068,
    MYSQL_TIME_LIMIT = 3024,
    MYSQL_NAMED_LOCK_DEADLOCK = 3058,
    MYSQL_GROUP_CONFLICT = 3101,
    MYSQL_KILLED = 3169,
    MYSQL_LOCK_NOWAIT = 3572,
    MYSQL_CHECK_VIOLATED = 3819,
    MYSQL_SCHEMA_READ_ONLY = 3989,
    MYSQL_IDLE_TOO_LONG = 4031,
};

typedef struct {
    unsigned code;
    char sqlstate[SQLSTATE_LENGTH + 1];
    char message[MYSQL_ERRMSG_SIZE];
} failure_t;

pool_status_t status_of_failure(const failure_t *failure, bool mariadb);

#endif
