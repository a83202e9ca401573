/* Builds replies with cJSON: exact numbers, valid UTF-8, and one check for memory at the end. */
#include "json_write.h"

#include "base/clock.h"
#include "sql_redact.h"

#include <inttypes.h>
#include <stdio.h>

static json_out_t attach(json_out_t parent, const char *key, cJSON *item)
{
    if (key ? cJSON_AddItemToObjectCS(parent.node, key, item) : cJSON_AddItemToArray(parent.node, item))
        return (json_out_t){item, parent.incomplete};
    cJSON_Delete(item);
    *parent.incomplete = true;
    return (json_out_t){NULL, parent.incomplete};
}

void put_item(json_out_t parent, const char *key, cJSON *item)
{
    attach(parent, key, item);
}

json_out_t put_object(json_out_t parent, const char *key)
{
    return attach(parent, key, cJSON_CreateObject());
}

json_out_t put_array(json_out_t parent, const char *key)
{
    return attach(parent, key, cJSON_CreateArray());
}

void put_text(json_out_t parent, const char *key, const char *text)
{
    attach(parent, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void put_boolean(json_out_t parent, const char *key, bool value)
{
    attach(parent, key, cJSON_CreateBool(value));
}

/* Numbers go in as text, since cJSON prints only 15 digits of most. */

void put_count(json_out_t parent, const char *key, uint64_t count)
{
    char digits[DECIMAL_SIZE];
    snprintf(digits, sizeof digits, "%" PRIu64, count);
    attach(parent, key, cJSON_CreateRaw(digits));
}

void put_integer(json_out_t parent, const char *key, int64_t value)
{
    char digits[DECIMAL_SIZE];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    attach(parent, key, cJSON_CreateRaw(digits));
}

void put_milliseconds(json_out_t parent, const char *key, int64_t nanoseconds)
{
    char digits[DECIMAL_SIZE];
    attach(parent, key, cJSON_CreateRaw(decimal(digits, nanoseconds / MICROSECOND, MILLISECOND / MICROSECOND)));
}

static int days_in_month(int year, int month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month] + (month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

/* Not gmtime_r(): it takes a lock that fork() would leave held in the child. */
void put_time(json_out_t parent, const char *key, int64_t nanoseconds_since_epoch)
{
    enum { MS_A_DAY = 24 * 60 * 60 * 1000 };
    int64_t since_epoch = later(nanoseconds_since_epoch, 0) / MILLISECOND;
    int year = 1970, month = 0, day = (int)(since_epoch / MS_A_DAY), ms = (int)(since_epoch % MS_A_DAY);
    while (day >= days_in_month(year, month)) {
        day -= days_in_month(year, month);
        month = (month + 1) % 12;
        year += month == 0;
    }
    char text[96];
    snprintf(text, sizeof text, "%d-%02d-%02dT%02d:%02d:%02d.%03dZ", year, month + 1, day + 1, ms / 3600000,
             ms / 60000 % 60, ms / 1000 % 60, ms % 1000);
    put_text(parent, key, text);
}

char *json_print(const cJSON *json)
{
    char *printed = cJSON_PrintUnformatted(json);
    /* Stray bytes can only be inside strings, where a backslash is doubled. */
    char *line = printed ? utf8_repair(printed, "\\\\") : NULL;
    cJSON_free(printed);
    return line;
}

const char *decimal(char digits[DECIMAL_SIZE], int64_t value, int64_t unit)
{
    value = later(value, 0);
    char *end = digits + snprintf(digits, DECIMAL_SIZE, "%" PRId64, value / unit);
    if (value % unit)
        *end++ = '.';
    while ((value %= unit)) {
        unit /= 10;
        *end++ = (char)('0' + value / unit);
    }
    *end = '\0';
    return digits;
}
