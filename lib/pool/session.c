/* The pool's own driver calls on an entry's session: open, check, reset, cancel and close. */
#include "pool/session.h"

#include "config/login.h"
#include "pool/bag.h"
#include "pool/cursor.h"
#include "pool/driver_call.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static settings_t *current_settings(pool_t *pool)
{
    lock_pool(pool);
    settings_t *settings = settings_share(pool->settings);
    unlock_pool(pool);
    return settings;
}

static pool_status_t run_script(entry_t *entry, const char *sql, pool_error_t *error)
{
    pool_outcome_t outcome = {.size = sizeof outcome};
    pool_status_t status = entry->driver->script(entry->session, sql, &outcome, error);
    /* With autocommit off, even a SELECT leaves a transaction open. */
    if (status == POOL_OK && (entry->driver->state(entry->session) & POOL_SESSION_IN_TRANSACTION))
        status = entry->driver->commit(entry->session, error);
    return status;
}

static pool_status_t make_ready(entry_t *entry, pool_error_t *error)
{
    const char *sql = settings_text(entry->settings, OPTION_CONNECTION_INIT_SQL);
    if (sql && run_script(entry, sql, error) != POOL_OK)
        return error_fill(error, POOL_CONNECT, error->sqlstate, error->code, "connection_init_sql failed: %s",
                          error->message);
    return entry->driver->ready ? entry->driver->ready(entry->session, error) : POOL_OK;
}

static pool_status_t describe(entry_t *entry, const pool_login_t *login, pool_error_t *error)
{
    pool_description_t description = {.size = sizeof description, .host = login->host};
    if (entry->driver->describe)
        entry->driver->describe(entry->session, &description);
    entry->server_id = description.server_id;
    entry->host = strdup(description.host ? description.host : entry->driver->name);
    return entry->host ? POOL_OK : error_no_memory(error);
}

static pool_status_t try_host(entry_t *entry, const pool_login_t *login, pool_error_t *error)
{
    pool_session_t *session = entry->driver->session_new(entry->settings->endpoint->target);
    if (!session)
        return error_no_memory(error);
    call_attach(entry, session);

    int64_t start = clock_now();
    pool_status_t status = POOL_OK;
    bool stopped = !call_begin(entry, CALL_UPKEEP, clock_after(start, login->timeout_ms), NULL);
    if (!stopped) {
        status = entry->driver->connect(session, login, error);
        if (status == POOL_OK)
            status = make_ready(entry, error);
        stopped = call_end(entry) != POOL_OK;
    }
    if (stopped) {
        char port[16] = "";
        if (login->port)
            snprintf(port, sizeof port, ":%u", login->port);
        status = error_fill(error, POOL_CONNECT, "08001", status != POOL_OK ? error->code : 0,
                            "%s%s did not finish connecting within login_timeout (%" PRId64 " ms)",
                            login->host ? login->host : "the database", port, login->timeout_ms);
    }
    entry->connect_time = clock_now() - start;
    if (status == POOL_OK)
        status = describe(entry, login, error);
    if (status != POOL_OK)
        session_close(entry);
    return status;
}

static pool_status_t try_hosts(entry_t *entry, login_t *login, pool_error_t *error)
{
    endpoint_t *endpoint = entry->settings->endpoint;
    size_t count = endpoint_hosts(endpoint);
    size_t first = PEEK(endpoint->first_host);
    for (size_t tried = 0; tried < count; tried++) {
        entry->host_index = (first + tried) % count;
        login_choose_host(login, entry->settings, entry->host_index);
        pool_error_t failure = {0};
        pool_status_t status = try_host(entry, &login->login, &failure);
        if (status == POOL_OK) {
            POKE(endpoint->first_host, entry->host_index);
            return POOL_OK;
        }
        error_fill(error, status, failure.sqlstate, failure.code, "%s%s%s", tried ? error->message : "",
                   tried ? "; " : "", failure.message);
        if (entry_word(entry) & MARK_EVICTED)
            break;
        /* After the last host this comes round to where it began. */
        POKE(endpoint->first_host, (entry->host_index + 1) % count);
    }
    return error->status;
}

pool_status_t session_open(entry_t *entry, pool_error_t *error)
{
    login_t login;
    pool_status_t status = login_prepare(&login, entry->settings, error);
    if (status == POOL_OK)
        status = try_hosts(entry, &login, error);
    login_wipe(&login);
    return status;
}

pool_status_t session_check_writable(entry_t *entry, pool_error_t *error)
{
    if (!entry->driver->check_writable)
        return POOL_OK;
    if (call_begin(entry, CALL_UPKEEP, call_upkeep_deadline(PEEK(entry->pool)), NULL)) {
        pool_status_t status = entry->driver->check_writable(entry->session, error);
        if (call_end(entry) == POOL_OK)
            return status;
    }
    return error_fill(error, POOL_CONNECT, NULL, 0, "%s did not answer within validation_timeout", entry->host);
}

bool session_is_alive(entry_t *entry)
{
    if (!entry->driver->alive || entry->driver->alive(entry->session))
        return true;
    POKE(entry->session_state, POOL_SESSION_BROKEN);
    bag_suspect_siblings(PEEK(entry->pool), entry);
    return false;
}

static pool_status_t ping(entry_t *entry, const char *query)
{
    pool_error_t ignored;
    if (!query)
        return entry->driver->ping(entry->session, &ignored);
    pool_status_t status = run_script(entry, query, &ignored);
    /* The driver's own ping would have noticed a demotion. What matters here is the state it leaves. */
    if (status == POOL_OK && entry->driver->check_writable && endpoint_hosts(entry->settings->endpoint) > 1)
        entry->driver->check_writable(entry->session, &ignored);
    return status;
}

bool session_validate(entry_t *entry, int64_t deadline)
{
    pool_t *pool = PEEK(entry->pool);
    settings_t *settings = current_settings(pool);
    bool valid = call_begin(entry, CALL_UPKEEP, earlier(deadline, call_upkeep_deadline(pool)), NULL);
    if (valid) {
        pool_status_t status = ping(entry, settings_text(settings, OPTION_CONNECTION_TEST_QUERY));
        valid = call_end(entry) == POOL_OK && status == POOL_OK;
    }
    settings_drop(settings);
    POKE(entry->pinged_at, clock_coarse());
    return valid && !(PEEK(entry->session_state) & SESSION_UNUSABLE);
}

void session_drop_data(entry_t *entry)
{
    void (*destroy)(void *) = entry->destroy_data;
    void *data = entry->data;
    entry->destroy_data = NULL;
    entry->data = NULL;
    if (destroy)
        destroy(data);
}

bool session_reset(entry_t *entry, int64_t deadline)
{
    if (!call_begin(entry, CALL_UPKEEP, deadline, NULL))
        return false;
    session_drop_data(entry);
    pool_error_t ignored = {0};
    bool done = entry->driver->reset && entry->driver->reset(entry->session, &ignored) == POOL_OK &&
                make_ready(entry, &ignored) == POOL_OK;
    return call_end(entry) == POOL_OK && done;
}

void session_close(entry_t *entry)
{
    pool_session_t *session = entry->session;
    call_begin(entry, CALL_FINAL, call_upkeep_deadline(PEEK(entry->pool)), NULL);
    cursors_finish_orphans(entry);
    session_drop_data(entry);
    entry->driver->disconnect(session);
    call_end(entry);
    call_attach(entry, NULL);
    entry->driver->session_free(session);
}

bool session_cancel(entry_t *entry)
{
    /* The same user's password may have been changed since this session logged in. */
    settings_t *current = current_settings(PEEK(entry->pool));
    bool same_login =
        current->endpoint == entry->settings->endpoint && !settings_differ(current, entry->settings, OPTION_USERNAME);
    const settings_t *settings = same_login ? current : entry->settings;

    login_t login;
    pool_error_t ignored;
    bool delivered = login_prepare(&login, settings, &ignored) == POOL_OK;
    login_choose_host(&login, settings, entry->host_index);
    delivered = delivered && entry->driver->cancel(entry->session, &login.login, &ignored) == POOL_OK;
    login_wipe(&login);
    settings_drop(current);
    return delivered;
}

void session_free_locks(entry_t *entry)
{
    if (!call_await_quiet(entry))
        return;
    pool_error_t ignored;
    call_begin(entry, CALL_FINAL, NEVER, NULL);
    entry->driver->rollback(entry->session, &ignored);
    call_end(entry);
}
