#include "error_code.h"

#include <string.h>

static bool from_client(unsigned code)
{
    return code == 0 || (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR);
}

static pool_status_t status_on_mysql(unsigned code)
{
    switch (code) {
    case MYSQL_KILLED:
    case MYSQL_IDLE_TOO_LONG:
        return POOL_DISCONNECTED;
    case MYSQL_NAMED_LOCK_DEADLOCK:
    case MYSQL_GROUP_CONFLICT:
    case MYSQL_LOCK_NOWAIT:
        return POOL_BUSY;
    case MYSQL_CHECK_VIOLATED:
        return POOL_CONSTRAINT;
    case MYSQL_SCHEMA_READ_ONLY:
        return POOL_READ_ONLY;
    case MYSQL_TIME_LIMIT:
        return POOL_TIMEOUT;
    default:
        return POOL_SQL;
    }
}

pool_status_t status_of_failure(const failure_t *failure, bool mariadb)
{
    switch (failure->code) {
    case CR_OUT_OF_MEMORY:
        return POOL_NOMEM;
    case NODE_NOT_READY:
    case SHUTTING_DOWN:
    case CONNECTION_ABORTED:
    case NEW_CONNECTION_ABORTED:
    case MARIADB_KILLED:
        return POOL_DISCONNECTED;
    case CHANGED_SINCE_READ:
    case LOCK_WAIT_TIMEOUT:
    case DEADLOCK:
    case XA_DEADLOCK:
        return POOL_BUSY;
    case TABLE_READ_ONLY:
    case READ_ONLY_TRANSACTION:
    case READ_ONLY_MODE:
        return POOL_READ_ONLY;
    case OPTION_PREVENTS: /* the option's name is the same in every language */
        return strstr(failure->message, "read-only") || strstr(failure->message, "read_only") ? POOL_READ_ONLY
                                                                                              : POOL_SQL;
    case NO_DEFAULT_VALUE:
        return POOL_CONSTRAINT;
    case MARIADB_TIME_LIMIT:
        return POOL_TIMEOUT;
    case AMBIGUOUS_COLUMN: /* has a constraint's SQLSTATE */
    case CR_NET_PACKET_TOO_LARGE:
    case LOCAL_FILE_REFUSED:
        return POOL_SQL;
    default:
        if (from_client(failure->code))
            return POOL_DISCONNECTED;
        if (strncmp(failure->sqlstate, "23", 2) == 0)
            return POOL_CONSTRAINT;
        return mariadb ? POOL_SQL : status_on_mysql(failure->code);
    }
}
