/* Builds replies: exact numbers, valid UTF-8, and one check for memory at the end. */
#include "json_write.h"

#include "base/clock.h"
#include "utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_out_t put(json_out_t parent, const char *key, json_type_t type, const char *text)
{
    json_t *value = parent.node ? json_add(parent.node, key, type, text) : NULL;
    *parent.incomplete |= !value;
    return (json_out_t){value, parent.incomplete};
}

void put_copy(json_out_t parent, const char *key, const json_t *value) /* NOLINT(misc-no-recursion) */
{
    json_out_t copy = put(parent, key, value->type, value->text);
    FOR_EACH_ITEM (item, value)
        put_copy(copy, item->key, item);
}

json_out_t put_object(json_out_t parent, const char *key)
{
    return put(parent, key, JSON_OBJECT, NULL);
}

json_out_t put_array(json_out_t parent, const char *key)
{
    return put(parent, key, JSON_ARRAY, NULL);
}

void put_text(json_out_t parent, const char *key, const char *text)
{
    put(parent, key, text ? JSON_STRING : JSON_NULL, text);
}

void put_boolean(json_out_t parent, const char *key, bool value)
{
    put(parent, key, JSON_BOOLEAN, value ? "true" : "false");
}

void put_count(json_out_t parent, const char *key, uint64_t count)
{
    char digits[DECIMAL_SIZE];
    snprintf(digits, sizeof digits, "%" PRIu64, count);
    put(parent, key, JSON_NUMBER, digits);
}

void put_integer(json_out_t parent, const char *key, int64_t value)
{
    char digits[DECIMAL_SIZE];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    put(parent, key, JSON_NUMBER, digits);
}

void put_milliseconds(json_out_t parent, const char *key, int64_t nanoseconds)
{
    char digits[DECIMAL_SIZE];
    put(parent, key, JSON_NUMBER, decimal(digits, nanoseconds / MICROSECOND, MILLISECOND / MICROSECOND));
}

static int days_in_month(int year, int month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month] + (month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

/* The date is worked out here because glibc's gmtime_r() takes the time zone lock. If the program forked at that
 * moment, its child would hang in its first localtime(). */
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

typedef struct {
    char *bytes; /* NULL while the text is only measured */
    size_t size;
} printer_t;

static void print(printer_t *printer, const char *text)
{
    for (; *text; text++, printer->size++)
        if (printer->bytes)
            printer->bytes[printer->size] = *text;
}

static void print_string(printer_t *printer, const char *text)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    print(printer, "\"");
    for (; *text; text++) {
        char spelt[sizeof "\\u0000"] = {*text};
        const char *found = strchr(special, *text);
        if (found)
            snprintf(spelt, sizeof spelt, "\\%c", letters[found - special]);
        else if ((unsigned char)*text < ' ')
            snprintf(spelt, sizeof spelt, "\\u%04x", (unsigned char)*text);
        print(printer, spelt);
    }
    print(printer, "\"");
}

static void print_value(printer_t *printer, const json_t *value) /* NOLINT(misc-no-recursion) */
{
    bool object = value->type == JSON_OBJECT;
    if (value->type == JSON_STRING) {
        print_string(printer, value->text);
    } else if (object || value->type == JSON_ARRAY) {
        print(printer, object ? "{" : "[");
        FOR_EACH_ITEM (item, value) {
            if (object) {
                print_string(printer, item->key);
                print(printer, ":");
            }
            print_value(printer, item);
            print(printer, item->next ? "," : "");
        }
        print(printer, object ? "}" : "]");
    } else {
        print(printer, value->text ? value->text : "null");
    }
}

char *json_print(const json_t *json)
{
    printer_t measured = {0};
    print_value(&measured, json);
    printer_t printer = {.bytes = calloc(measured.size + 1, 1)};
    if (!printer.bytes)
        return NULL;
    print_value(&printer, json);
    /* Bytes that are not UTF-8 can only be inside strings, where a backslash is doubled. */
    char *line = utf8_repair(printer.bytes, "\\\\");
    free(printer.bytes);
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
