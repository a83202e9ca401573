/* Fuzzes options: the input is NAME=VALUE, and its value is also tried as a duration and a count. */
#include "config/config.h"
#include "fuzz.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

/* The C library's reading of the number, and the first letters of the unit, give the same time. */
static void check_duration(const char *text)
{
    int64_t ms;
    if (!parse_duration(text, &ms))
        return;
    char *unit;
    long double expected = strtold(text, &unit);
    while (isspace((unsigned char)*unit))
        unit++;
    if (strncasecmp(unit, "ms", 2) != 0 && strncasecmp(unit, "mil", 3) != 0) {
        int letter = tolower((unsigned char)*unit);
        expected *= letter == 's' ? 1000 : letter == 'm' ? 60000 : letter == 'h' ? 3600000 : letter ? 86400000 : 1;
    }
    require(fabsl(expected - (long double)ms) < 1e-6L);
    require(ms >= -DURATION_MAX_MS && ms <= DURATION_MAX_MS);
}

static void check_count(const char *text)
{
    int64_t count;
    if (parse_count(text, &count))
        require(count == strtoll(text, NULL, 10));
}

/* Any time that can be written is read back exactly. */
static void check_spellings(const uint8_t *data, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, data, size < sizeof bits ? size : sizeof bits);
    int64_t ms = (int64_t)(bits % (DURATION_MAX_MS + 1)), read;
    char text[64];
    snprintf(text, sizeof text, "%" PRId64, ms);
    require(parse_duration(text, &read) && read == ms);
    snprintf(text, sizeof text, " %" PRId64 ".%03" PRId64 " S\r\n", ms / 1000, ms % 1000);
    require(parse_duration(text, &read) && read == ms);
}

static void check_accepted(const option_t *option, const option_value_t *value, const char *typed)
{
    require(value->state == VALUE_SET);
    if (option_is_text(option))
        require(strcmp(value->text, typed) == 0);
    if (option->kind == KIND_COUNT || option->kind == KIND_DURATION)
        require(value->number >= option->least && value->number <= option->most);
    char digits[DIGITS_SIZE];
    int64_t again;
    require(option_parse(option, option_spell(option, value, digits), &again) == POOL_OK && again == value->number);
}

static void check_option(const char *name, const char *value)
{
    pool_config_t *config = pool_config_new();
    option_id_t id = option_lookup(name);
    pool_status_t status = pool_config_set(config, name, value);
    if (status == POOL_OK)
        check_accepted(&options[id], &config->values[id], value);
    else {
        require(status == POOL_CONFIG);
        require(strstr(pool_errmsg(), id < OPTION_COUNT ? options[id].name : "unknown option"));
        /* Text may hold a password, so it is never quoted. */
        require(id == OPTION_COUNT || !option_is_text(&options[id]) || !strchr(pool_errmsg(), '"'));
    }
    for (option_id_t other = 0; other < OPTION_COUNT; other++)
        require(config->values[other].state == VALUE_UNSET || (other == id && status == POOL_OK));
    pool_config_free(config);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *name = text_of(data, size);
    char *value = strchr(name, '=');
    if (value) {
        *value++ = '\0';
        check_option(name, value);
    } else
        value = name;
    check_duration(value);
    check_count(value);
    check_spellings(data, size);
    free(name);
    return 0;
}
