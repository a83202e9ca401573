/* Parses JSON in one pass. Beyond RFC 8259 it accepts a byte order mark, control characters as white space, and any
 * byte in a string except a line end and NUL. */
#include "json_read.h"

#include "base/error.h"
#include "utf8.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

typedef struct {
    const char *text, *at, *end;
    char *decoded; /* as long as `text`; each string or number is decoded at the offset that it has there */
    json_t *root;
    const char *problem; /* what is wrong at `at` */
} reader_t;

static const char not_json[] = "not valid JSON";
static const char too_deep[] = "nested more than 32 levels deep";
static const char no_memory[] = "out of memory";

/* The functions that read return false, or NULL, once they have set the problem. */
static bool refuse(reader_t *reader, const char *problem)
{
    reader->problem = problem;
    return false;
}

static bool refuse_next_byte(reader_t *reader)
{
    bool comment = *reader->at == '#' || *reader->at == '/';
    return refuse(reader, comment ? "not valid JSON: it allows no comments, and no text outside quotes" : not_json);
}

/* Skips white space, and returns the byte after it. */
static char peek(reader_t *reader)
{
    while (*reader->at && (unsigned char)*reader->at <= ' ')
        reader->at++;
    return *reader->at;
}

/* Skips white space, and then `token` if that comes next. */
static bool take(reader_t *reader, const char *token)
{
    peek(reader);
    bool found = strncmp(reader->at, token, strlen(token)) == 0;
    if (found)
        reader->at += strlen(token);
    return found;
}

/* The value of the \uXXXX at `at`, or -1 if there is none. */
static long utf16_unit(const char *at)
{
    char digits[5] = "";
    if (at[0] == '\\' && at[1] == 'u')
        memcpy(digits, at + 2, strnlen(at + 2, 4));
    return strspn(digits, DIGITS "abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static bool read_escape(reader_t *reader, char **out)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, reader->at[1], sizeof letters - 1);
    if (letter) {
        *(*out)++ = meanings[letter - letters];
        reader->at += 2;
        return true;
    }
    long code = utf16_unit(reader->at);
    if (code < 0)
        return refuse(reader, "not valid JSON: a backslash in a string must be doubled");
    if (code == 0)
        return refuse(reader, "a string cannot hold a NUL");
    if (code >= 0xD800 && code <= 0xDFFF) {
        long low = utf16_unit(reader->at + 6);
        if (code >= 0xDC00 || low < 0xDC00 || low > 0xDFFF)
            return refuse(reader, "not valid JSON: half of a surrogate pair");
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
        reader->at += 6;
    }
    reader->at += 6;
    *out += utf8_encode((uint32_t)code, *out);
    return true;
}

static bool read_string(reader_t *reader, const char **string)
{
    if (!take(reader, "\""))
        return refuse_next_byte(reader);
    char *out = reader->decoded + (reader->at - reader->text);
    *string = out;
    while (*reader->at != '"') {
        if (*reader->at == '\n' || reader->at == reader->end)
            return refuse(reader, "not valid JSON: a string lacks its closing quote");
        if (!*reader->at)
            return refuse(reader, not_json);
        if (*reader->at != '\\')
            *out++ = *reader->at++;
        else if (!read_escape(reader, &out))
            return false;
    }
    reader->at++;
    *out = '\0';
    return true;
}

/* Moves past the digits at *at, and says whether there were any. */
static bool skip_digits(const char **at)
{
    size_t count = strspn(*at, DIGITS);
    *at += count;
    return count > 0;
}

static bool read_number(reader_t *reader, const char **spelling)
{
    const char *whole = reader->at + (*reader->at == '-'), *end = whole;
    bool valid = skip_digits(&end) && (*whole != '0' || end == whole + 1);
    if (valid && *end == '.') {
        end++;
        valid = skip_digits(&end);
    }
    if (valid && (*end == 'e' || *end == 'E')) {
        end += end[1] == '+' || end[1] == '-' ? 2 : 1;
        valid = skip_digits(&end);
    }
    if (!valid)
        return refuse(reader, "not valid JSON: a malformed number");
    char *out = reader->decoded + (reader->at - reader->text);
    *(char *)mempcpy(out, reader->at, (size_t)(end - reader->at)) = '\0';
    *spelling = out;
    reader->at = end;
    return true;
}

/* Reads all of a simple value, or the opening bracket of an array or an object. */
static bool read_token(reader_t *reader, json_type_t *type, const char **text)
{
    static const struct {
        const char *token;
        json_type_t type;
    } fixed[] = {
        {"{", JSON_OBJECT}, {"[", JSON_ARRAY}, {"null", JSON_NULL}, {"true", JSON_BOOLEAN}, {"false", JSON_BOOLEAN}};
    for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++) {
        if (take(reader, fixed[i].token)) {
            *type = fixed[i].type;
            *text = *type == JSON_BOOLEAN ? fixed[i].token : NULL;
            return true;
        }
    }
    char first = peek(reader);
    *type = first == '-' || (first >= '0' && first <= '9') ? JSON_NUMBER : JSON_STRING;
    return *type == JSON_NUMBER ? read_number(reader, text) : read_string(reader, text);
}

/* Adds the next value to `parent`, with its key if that is an object. */
static bool read_value(reader_t *reader, json_t *parent, int depth) /* NOLINT(misc-no-recursion) */
{
    const char *key = NULL, *text = NULL;
    if (parent && parent->type == JSON_OBJECT) {
        if (!read_string(reader, &key))
            return false;
        if (!take(reader, ":"))
            return refuse_next_byte(reader);
    }
    json_type_t type;
    if (!read_token(reader, &type, &text))
        return false;
    json_t *value = json_add(parent, key, type, text);
    if (!value)
        return refuse(reader, no_memory);
    if (!parent)
        reader->root = value;
    if (type != JSON_OBJECT && type != JSON_ARRAY)
        return true;
    if (depth == JSON_MAX_DEPTH)
        return refuse(reader, too_deep);

    const char *closer = type == JSON_OBJECT ? "}" : "]";
    while (!take(reader, closer)) {
        const char *comma = reader->at;
        if (value->first && !take(reader, ","))
            return refuse_next_byte(reader);
        if (peek(reader) == *closer) {
            reader->at = comma;
            return refuse(reader, "not valid JSON: a comma after the last item");
        }
        if (!read_value(reader, value, depth + 1))
            return false;
    }
    return true;
}

pool_status_t json_fail_at(const char *text, const char *at, const char *problem)
{
    size_t line = 1, column = 1;
    for (; text < at; text++) {
        line += *text == '\n';
        column = *text == '\n' ? 1 : column + 1;
    }
    return fail(POOL_CONFIG, "line %zu, near column %zu: %s", line, column, problem);
}

pool_status_t json_read(const char *text, size_t size, json_t **json)
{
    *json = NULL;
    reader_t reader = {.text = text, .at = text, .end = text + size, .decoded = malloc(size + 1)};
    if (!reader.decoded)
        return fail_no_memory();
    if (strncmp(text, "\xEF\xBB\xBF", 3) == 0)
        reader.at += 3;
    if (read_value(&reader, NULL, 0) && (peek(&reader) || reader.at != reader.end))
        refuse_next_byte(&reader);
    explicit_bzero(reader.decoded, size);
    free(reader.decoded);

    if (!reader.problem) {
        *json = reader.root;
        return POOL_OK;
    }
    json_free(reader.root);
    if (reader.problem == no_memory)
        return fail_no_memory();
    json_fail_at(text, reader.at, reader.problem);
    return reader.problem == too_deep ? POOL_OVERLOADED : POOL_CONFIG;
}

/* strtod() would expect a comma in some of the program's locales. The C locale is built in, so making it cannot fail.
 */
static double number_value(const char *spelling)
{
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    double value = strtod_l(spelling, NULL, c_locale);
    freelocale(c_locale);
    return value;
}

const char *json_scalar(const json_t *value, char digits[JSON_DIGITS_SIZE])
{
    if (value->type != JSON_NUMBER)
        return value->text;
    /* 30.000 is thirty to some people and thirty thousand to others. It stays as it is, so that it is refused. */
    const char *point = strchr(value->text, '.');
    bool ambiguous = point && strspn(point + 1, DIGITS) == 3;
    double number = number_value(value->text);
    if (!ambiguous && number >= 0 && number < 0x1p53 && number == (double)(int64_t)number) {
        snprintf(digits, JSON_DIGITS_SIZE, "%" PRId64, (int64_t)number);
        return digits;
    }
    return value->text;
}
