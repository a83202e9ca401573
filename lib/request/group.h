/* Group commit: transactions that wait to write together share one commit.
 *
 * The leader borrows a connection and begins. Each member runs on its own thread, in a savepoint and with a
 * loan of its own, and then passes the connection to the next waiting writer. The last one commits, and
 * wakes them all with their outcomes. */
#ifndef LIBPOOL_GROUP_H
#define LIBPOOL_GROUP_H

#include "request/attempt.h"

/* Runs a member. For a blocking caller, this returns once the outcome is final. A job's waiter is woken then, which
 * may be before this returns. */
void group_run(task_t *task, pool_conn_t conn);
/* For a job that was passed the connection, but cannot get a thread. It fails with the thread's last error. */
void group_skip(task_t *task, pool_status_t status);

#endif
