/* Works out the settings that follow from the old ones, a URL and explicit changes. */
#include "config/active_settings.h"

#include "base/error.h"
#include "config/driver_loader.h"

#include <stdlib.h>
#include <string.h>

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool settings_differ(const settings_t *a, const settings_t *b, option_id_t id)
{
    return a->values[id].number != b->values[id].number || !same_text(a->values[id].text, b->values[id].text);
}

/* Collects what the URL says about options, its login included. */
static pool_status_t options_in_url(const url_t *url, pool_config_t *found)
{
    pool_status_t status = POOL_OK;
    if (url->username && *url->username)
        status = config_change(found, OPTION_USERNAME, url->username);
    if (url->password && status == POOL_OK)
        status = config_change(found, OPTION_PASSWORD, url->password);

    for (size_t i = 0; i < url->parameter_count && status == POOL_OK; i++) {
        option_id_t id = option_lookup(url->parameters[i].name);
        if (id == OPTION_COUNT)
            continue;
        if (id == OPTION_URL || found->values[id].state != VALUE_UNSET)
            return fail(POOL_CONFIG, "url: %s is given twice", options[id].name);
        status = config_change(found, id, url->parameters[i].value);
    }
    return status;
}

/* One user's password is not sent for another. A file may have been rewritten for the new one, so it
 * goes only if the URL has a password that it would outrank. */
static pool_status_t forget_other_users_password(settings_t *settings, const pool_config_t *in_url,
                                                 const pool_config_t *changes)
{
    const char *user = in_url->values[OPTION_USERNAME].text;
    if (!user || same_text(user, settings->values[OPTION_USERNAME].text))
        return POOL_OK;
    pool_status_t status = POOL_OK;
    if (changes->values[OPTION_PASSWORD].state != VALUE_SET)
        status = value_assign(&settings->values[OPTION_PASSWORD], &(option_value_t){0});
    if (status == POOL_OK && in_url->values[OPTION_PASSWORD].text &&
        changes->values[OPTION_PASSWORD_FILE].state != VALUE_SET)
        status = value_assign(&settings->values[OPTION_PASSWORD_FILE], &(option_value_t){0});
    return status;
}

static pool_status_t apply_url(settings_t *settings, const url_t *url, const pool_config_t *changes)
{
    pool_config_t *found = pool_config_new();
    pool_status_t status = found ? options_in_url(url, found) : POOL_NOMEM;
    if (status == POOL_OK)
        status = forget_other_users_password(settings, found, changes);

    for (option_id_t id = 0; id < OPTION_COUNT && status == POOL_OK; id++) {
        /* A new URL's login replaces one that was set earlier: it belongs with that server. */
        bool is_login = id == OPTION_USERNAME || id == OPTION_PASSWORD;
        bool outranked = (is_login ? changes->values[id].state : settings->values[id].state) == VALUE_SET;
        if (found->values[id].state == VALUE_UNSET || outranked)
            continue;
        found->values[id].state = VALUE_UNSET;
        status = value_assign(&settings->values[id], &found->values[id]);
    }
    pool_config_free(found);
    return status;
}

static pool_status_t apply_values(settings_t *settings, const settings_t *base, const pool_config_t *changes)
{
    pool_status_t status = POOL_OK;
    for (option_id_t id = 0; id < OPTION_COUNT && status == POOL_OK; id++) {
        const option_value_t fallback = {.number = options[id].fallback};
        const option_value_t *value = &fallback;
        if (changes->values[id].state == VALUE_SET)
            value = &changes->values[id];
        else if (changes->values[id].state == VALUE_UNSET && base)
            value = &base->values[id];
        status = value_assign(&settings->values[id], value);
    }
    return status;
}

/* Restating an option that cannot change is fine, so that a whole file can be reloaded. */
static pool_status_t check_fixed(settings_t *settings, const settings_t *base)
{
    for (option_id_t id = 0; id < OPTION_COUNT; id++) {
        if (options[id].live || !settings_differ(settings, base, id))
            continue;
        /* The pool made up its name and found its folder: null, or what it found, changes nothing. */
        const char *text = settings->values[id].text;
        bool made_up = option_is_text(&options[id]) && base->values[id].state != VALUE_SET &&
                       (!text || same_text(text, settings_show(base, id).text));
        if (!made_up)
            return fail(POOL_CONFIG, "%s cannot change while the pool runs", options[id].name);
        if (value_assign(&settings->values[id], &base->values[id]) != POOL_OK)
            return POOL_NOMEM;
    }
    return POOL_OK;
}

static pool_status_t apply_hooks(settings_t *settings, const settings_t *base, const pool_config_t *changes)
{
    for (hook_id_t id = 0; id < HOOK_COUNT; id++) {
        if (base && changes->hooks[id] && !hooks_match(base->hooks[id], changes->hooks[id]))
            return fail(POOL_CONFIG, "a hook cannot change while the pool runs");
        settings->hooks[id] = hook_share(base ? base->hooks[id] : changes->hooks[id]);
    }
    return POOL_OK;
}

static pool_status_t build(settings_t *settings, const settings_t *base, const pool_config_t *changes)
{
    pool_status_t status = apply_values(settings, base, changes);
    if (status == POOL_OK)
        status = apply_hooks(settings, base, changes);
    if (status != POOL_OK)
        return status;
    const char *text = settings->values[OPTION_URL].text;
    if (!text)
        return fail(POOL_CONFIG, "url is required");

    url_t *url = NULL;
    if (changes->values[OPTION_URL].state == VALUE_SET) {
        status = url_parse(text, &url);
        if (status == POOL_OK)
            status = apply_url(settings, url, changes);
    }
    if (status == POOL_OK && base)
        status = check_fixed(settings, base);
    if (status == POOL_OK && (!base || settings_differ(settings, base, OPTION_URL)))
        return endpoint_new(url, settings->values, base ? base->endpoint : NULL, &settings->endpoint);

    url_free(url);
    if (status == POOL_OK)
        settings->endpoint = endpoint_share(base->endpoint);
    return status;
}

pool_status_t settings_derive(const settings_t *base, const pool_config_t *changes, settings_t **settings)
{
    settings_t *made = calloc(1, sizeof *made);
    if (!made)
        return fail_no_memory();
    atomic_init(&made->references, 1);
    pool_status_t status = build(made, base, changes);
    if (status == POOL_OK)
        *settings = made;
    else
        settings_drop(made);
    return status;
}

settings_t *settings_share(settings_t *settings)
{
    /* Relaxed: the reference that the caller found it through keeps it alive. */
    atomic_fetch_add_explicit(&settings->references, 1, memory_order_relaxed);
    return settings;
}

void settings_drop(settings_t *settings)
{
    /* Acquire and release: every user's accesses come before the free. */
    if (!settings || atomic_fetch_sub_explicit(&settings->references, 1, memory_order_acq_rel) > 1)
        return;
    endpoint_drop(settings->endpoint);
    for (option_id_t id = 0; id < OPTION_COUNT; id++)
        secret_free(settings->values[id].text);
    for (hook_id_t id = 0; id < HOOK_COUNT; id++)
        hook_drop(settings->hooks[id]);
    free(settings);
}

int64_t settings_number(const settings_t *settings, option_id_t id)
{
    if (option_is_text(&options[id]))
        return settings_text(settings, id) != NULL;
    int64_t number = settings->values[id].number;
    int64_t maximum = settings->values[OPTION_MAXIMUM_POOL_SIZE].number;
    if (id == OPTION_REPLICA_POOL_SIZE && number == 0)
        return maximum;
    return id == OPTION_MINIMUM_IDLE && number > maximum ? maximum : number;
}

const char *settings_text(const settings_t *settings, option_id_t id)
{
    const char *text = settings->values[id].text;
    return text && *text ? text : NULL;
}

option_value_t settings_show(const settings_t *settings, option_id_t id)
{
    const char *text = settings->values[id].text;
    if (id == OPTION_URL)
        text = settings->endpoint->masked_url;
    else if (id == OPTION_DRIVER_DIR)
        text = loader_folder(text);
    else if (text && options[id].kind == KIND_SECRET)
        text = MASKED;
    bool has_value = text || !option_is_text(&options[id]);
    return (option_value_t){has_value ? VALUE_SET : VALUE_UNSET, settings_number(settings, id), (char *)text};
}
