/* The commands that change a pool. */
#include "config_file.h"
#include "handlers.h"
#include "json_options.h"
#include "json_read.h"

#include <sys/stat.h>

/* The change is made, so failing to describe it must not pass for a refusal. */
static pool_status_t report_changes(invocation_t *invocation, const pool_config_t *wanted)
{
    if (put_options(invocation->result, invocation->pool, wanted) != POOL_OK)
        *invocation->result.incomplete = true;
    return POOL_OK;
}

pool_status_t command_set(invocation_t *invocation)
{
    pool_status_t status = pool_reconfigure(invocation->pool, invocation->changes);
    return status == POOL_OK ? report_changes(invocation, invocation->changes) : status;
}

pool_status_t command_resize(invocation_t *invocation)
{
    static const pool_config_t both = {
        .values = {[OPTION_MAXIMUM_POOL_SIZE] = {.state = VALUE_SET}, [OPTION_MINIMUM_IDLE] = {.state = VALUE_SET}}};
    pool_status_t status = pool_reconfigure(invocation->pool, invocation->changes);
    return status == POOL_OK ? report_changes(invocation, &both) : status;
}

static pool_status_t read_again(const char *path, json_t **object)
{
    struct stat file;
    if (!path)
        return fail(POOL_CONFIG, "the pool was not opened from a configuration file");
    /* A pipe or a terminal could keep the command, and so pool_admin_stop(), waiting for ever. */
    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        return fail(POOL_CONFIG, "%s: only a regular file can be read again", path);
    return config_file_read(path, object);
}

pool_status_t command_reload(invocation_t *invocation)
{
    const char *path = control_source(invocation->pool);
    json_t *object = NULL;
    pool_status_t status = read_again(path, &object);
    if (status != POOL_OK) {
        invocation->code = pool_status_name(status);
        return status;
    }
    status = options_from_json(invocation->changes, object);
    json_free(object);
    if (status == POOL_OK)
        status = control_reload(invocation->pool, invocation->changes);
    return status == POOL_OK ? report_changes(invocation, invocation->changes) : config_file_blame(path, status);
}

/* Where the pool's own configuration forbids the command, no argument is to blame. */
static pool_status_t after_suspending(invocation_t *invocation, pool_status_t status)
{
    pool_config_t *config;
    if (status == POOL_CONFIG && control_config(invocation->pool, &config) == POOL_OK) {
        if (!config->values[OPTION_ALLOW_POOL_SUSPENSION].number)
            invocation->code = pool_status_name(status);
        pool_config_free(config);
    }
    return status;
}

pool_status_t command_suspend(invocation_t *invocation)
{
    put_state(invocation->result, true);
    pool_status_t status =
        control_suspend(invocation->pool, invocation->numbers[ARGUMENT_FOR], invocation->numbers[ARGUMENT_DRAIN]);
    return after_suspending(invocation, status);
}

pool_status_t command_resume(invocation_t *invocation)
{
    put_state(invocation->result, false);
    return pool_resume(invocation->pool);
}

pool_status_t command_soft_evict(invocation_t *invocation)
{
    uint64_t closed = 0, marked = 0;
    pool_status_t status = control_soft_evict(invocation->pool, &closed, &marked);
    put_count(invocation->result, "closed", closed);
    put_count(invocation->result, "marked", marked);
    return status;
}

pool_status_t command_switchover(invocation_t *invocation)
{
    int64_t drain = invocation->numbers[ARGUMENT_DRAIN], paused = 0;
    pool_status_t status = control_switchover(invocation->pool, invocation->changes,
                                              drain == CONTROL_UNSET ? POOL_DEFAULT_TIMEOUT : drain, false, &paused);
    put_milliseconds(invocation->result, "paused_ms", paused);
    return after_suspending(invocation, status);
}

pool_status_t command_abort(invocation_t *invocation)
{
    uint64_t number = (uint64_t)invocation->numbers[ARGUMENT_CONNECTION];
    put_count(invocation->result, "connection", number);
    return control_abort(invocation->pool, number, invocation->numbers[ARGUMENT_USES]);
}
