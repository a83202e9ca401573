#include "stand_ins.h"

#include <stdio.h>

const char *primary_url;
relay_t *relays[2];
uint16_t primary_port, ports[2];

void stand_ins_start(void)
{
    follow_loans();
    primary_url = server_database(SERVER_MARIADB);
    primary_port = url_port(primary_url);
    for (int i = 0; i < 2; i++) {
        relays[i] = relay_start(primary_port);
        ports[i] = relay_port(relays[i]);
    }
}

void stand_ins_stop(void)
{
    for (int i = 0; i < 2 && relays[i]; i++)
        relay_stop(relays[i]);
}

const char *stand_ins_url(int count)
{
    return format("mysql://127.0.0.1:%u%s", ports[0], count > 1 ? format(",127.0.0.1:%u", ports[1]) : "");
}

/* A fifth of validation_timeout is how long a check may take before a replica is down. */
pool_config_t *stand_ins_config(int count)
{
    return make_config("url", primary_url, "pool_name", "shop", "maximum_pool_size", "2", "replica_url",
                       stand_ins_url(count), "max_replica_lag", "0", "validation_timeout", "15s", NULL);
}

pool_t *stand_ins_open_with(pool_config_t *config, int count)
{
    pool_t *pool;
    assert_ok(pool_open(config, &pool));
    pool_config_free(config);
    for (int i = 0; i < count; i++)
        wait_until(read_port(pool, NULL) == ports[i]);
    return pool;
}

pool_t *stand_ins_open(int count)
{
    return stand_ins_open_with(stand_ins_config(count), count);
}

void stand_in_kill(int which)
{
    relay_set_mode(relays[which], RELAY_REFUSE);
    relay_cut_all(relays[which]);
}

static pool_status_t run_job(pool_conn_t conn, void *arg)
{
    ((read_job_t *)arg)->port = port_of_last_loan();
    return pool_script(conn, "SELECT 1");
}

static void end_job(pool_status_t status, void *arg)
{
    read_job_t *job = arg;
    job->done = true;
    job->status = status;
    snprintf(job->message, sizeof job->message, "%s", pool_errmsg());
}

uint64_t read_job_submit(read_job_t *job, pool_async_t *async, pool_t *pool, const pool_request_t *request)
{
    *job = (read_job_t){0};
    uint64_t id;
    assert_ok(pool_async_submit(async, pool, request, run_job, end_job, job, &id));
    return id;
}

pool_status_t read_job_await(read_job_t *job, pool_async_t *async)
{
    wait_until((pool_async_dispatch(async), job->done));
    return job->status;
}
