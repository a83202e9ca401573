/* The commands that change a pool. */
#include "config_file.h"
#include "handlers.h"
#include "json_options.h"
#include "json_read.h"

#include <sys/stat.h>

/* The change is made, so failing to describe it must not pass for a refusal. */
static pool_status_t report_changes(call_t *call, const pool_config_t *wanted)
{
    if (put_options(call->result, call->pool, wanted) != POOL_OK)
        *call->result.incomplete = true;
    return POOL_OK;
}

pool_status_t command_set(call_t *call)
{
    pool_status_t status = pool_reconfigure(call->pool, call->changes);
    return status == POOL_OK ? report_changes(call, call->changes) : status;
}

pool_status_t command_resize(call_t *call)
{
    static const pool_config_t both = {
        .values = {[OPTION_MAXIMUM_POOL_SIZE] = {.state = VALUE_SET}, [OPTION_MINIMUM_IDLE] = {.state = VALUE_SET}}};
    pool_status_t status = pool_reconfigure(call->pool, call->changes);
    return status == POOL_OK ? report_changes(call, &both) : status;
}

static pool_status_t read_again(const char *path, cJSON **object)
{
    struct stat file;
    if (!path)
        return fail(POOL_CONFIG, "the pool was not opened from a configuration file");
    /* A pipe or a terminal could keep the command, and so pool_admin_stop(), waiting for ever. */
    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        return fail(POOL_CONFIG, "%s: only a regular file can be read again", path);
    return config_file_read(path, object);
}

pool_status_t command_reload(call_t *call)
{
    const char *path = control_source(call->pool);
    cJSON *object = NULL;
    pool_status_t status = read_again(path, &object);
    if (status != POOL_OK) {
        call->code = pool_status_name(status);
        return status;
    }
    status = options_from_json(call->changes, object);
    json_free(object);
    if (status == POOL_OK)
        status = control_reload(call->pool, call->changes);
    return status == POOL_OK ? report_changes(call, call->changes) : config_file_blame(path, status);
}

/* Where the pool's own configuration forbids the command, no argument is to blame. */
static pool_status_t after_suspending(call_t *call, pool_status_t status)
{
    pool_config_t *config;
    if (status == POOL_CONFIG && control_config(call->pool, &config) == POOL_OK) {
        if (!config->values[OPTION_ALLOW_POOL_SUSPENSION].number)
            call->code = pool_status_name(status);
        pool_config_free(config);
    }
    return status;
}

pool_status_t command_suspend(call_t *call)
{
    put_state(call->result, true);
    pool_status_t status = control_suspend(call->pool, call->numbers[ARGUMENT_FOR], call->numbers[ARGUMENT_DRAIN]);
    return after_suspending(call, status);
}

pool_status_t command_resume(call_t *call)
{
    put_state(call->result, false);
    return pool_resume(call->pool);
}

pool_status_t command_soft_evict(call_t *call)
{
    uint64_t closed = 0, marked = 0;
    pool_status_t status = control_soft_evict(call->pool, &closed, &marked);
    put_count(call->result, "closed", closed);
    put_count(call->result, "marked", marked);
    return status;
}

pool_status_t command_switchover(call_t *call)
{
    int64_t drain = call->numbers[ARGUMENT_DRAIN], paused = 0;
    pool_status_t status =
        control_switchover(call->pool, call->changes, drain == CONTROL_UNSET ? POOL_DEFAULT_TIMEOUT : drain, &paused);
    put_milliseconds(call->result, "paused_ms", paused);
    return after_suspending(call, status);
}

pool_status_t command_abort(call_t *call)
{
    uint64_t number = (uint64_t)call->numbers[ARGUMENT_CONNECTION];
    put_count(call->result, "connection", number);
    return control_abort(call->pool, number, call->numbers[ARGUMENT_USES]);
}
