/* The stages of a program's use of a pool. Each stops at its first failure and returns it, gives back
 * what it holds, and asserts that whatever did succeed gave the right result. */
#ifndef TESTS_STAGES_H
#define TESTS_STAGES_H

#include <pool.h>

enum { POOL_SIZE = 2, TOTAL_BALANCE = 100 };

typedef struct {
    const char *url; /* has the table accounts(id, balance, note), with rows 1 and 2 */
    const char *config_file;
    const char *request;      /* for stage_request() */
    bool (*in_trouble)(void); /* whether there is a reason yet to stop waiting */
    pool_t *pool;
} scene_t;

typedef pool_status_t stage_t(scene_t *scene);

stage_t stage_open, stage_wait, stage_query, stage_transaction, stage_reset, stage_cancel, stage_steering,
    stage_switchover, stage_request, stage_socket, stage_close;

#endif
