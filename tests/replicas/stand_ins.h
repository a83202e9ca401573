/* Relays to the shared MariaDB server stand in for replicas, where a test needs no replication. That server keeps no
 * GTIDs, so max_replica_lag is 0. */
#ifndef TESTS_REPLICAS_STAND_INS_H
#define TESTS_REPLICAS_STAND_INS_H

#include "helpers.h"
#include "support/relay.h"

extern const char *primary_url;
extern relay_t *relays[2];
extern uint16_t primary_port, ports[2];

void stand_ins_start(void);
void stand_ins_stop(void);
/* For the pool "shop", with two connections to each host, and the first `count` stand-ins. */
pool_config_t *stand_ins_config(int count);
/* Takes over `config`, and returns once those stand-ins serve reads. */
pool_t *stand_ins_open_with(pool_config_t *config, int count);
pool_t *stand_ins_open(int count);
const char *stand_ins_url(int count);
/* Makes it refuse connections and lose those that it has. */
void stand_in_kill(int which);

/* A job that reads with POOL_REPLICA. */
typedef struct {
    pool_status_t status;
    uint16_t port;
    bool done;
    char message[1024];
} read_job_t;

uint64_t read_job_submit(read_job_t *job, pool_async_t *async, pool_t *pool, const pool_request_t *request);
pool_status_t read_job_await(read_job_t *job, pool_async_t *async);

#endif
