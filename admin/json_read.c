/* Parses JSON with cJSON, but refuses what cJSON would silently change. */
#include "json_read.h"

#include "base/error.h"
#include "framing.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

/* Every parse writes cJSON's global error position. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

/* Nothing reads that position, so a child of fork() may just forget who held the lock. */
static void unlock_in_child(void)
{
    pthread_mutex_init(&parser_lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, unlock_in_child);
}

/* A pass over the text beside cJSON's. It stops at the first problem. */
typedef struct {
    const char *at, *end;
    const char *problem;
    int depth;
} scan_t;

static const char not_json[] = "not valid JSON";
static const char too_deep[] = "nested more than 32 levels deep";

static const char *escape_problem(const char *escape)
{
    if (strncmp(escape, "u0000", 5) == 0)
        return "a string cannot hold a NUL";
    bool known =
        *escape == 'u' ? strspn(escape + 1, DIGITS "abcdefABCDEF") >= 4 : *escape && strchr("\"\\/bfnrt", *escape);
    return known ? NULL : "not valid JSON: a backslash in a string must be doubled";
}

static void pass_string(scan_t *scan)
{
    for (scan->at++; *scan->at != '"'; scan->at++) {
        if (*scan->at == '\n' || scan->at == scan->end)
            scan->problem = "not valid JSON: a string lacks its closing quote";
        else if (!*scan->at)
            scan->problem = not_json;
        else if (*scan->at == '\\')
            scan->problem = escape_problem(++scan->at);
        if (scan->problem)
            return;
    }
    scan->at++;
}

static void pass_number(scan_t *scan)
{
    const char *whole = scan->at + (*scan->at == '-');
    size_t digits = strspn(whole, DIGITS);
    if (digits == 0 || (digits > 1 && *whole == '0') || (whole[digits] == '.' && !strspn(whole + digits + 1, DIGITS)))
        scan->problem = "not valid JSON: a malformed number";
    else
        scan->at += strspn(scan->at, DIGITS "+-.eE");
}

static const char *punctuation_problem(const char *at)
{
    if (*at == '#' || *at == '/')
        return "not valid JSON: it allows no comments, and no text outside quotes";
    if (*at == ',') {
        char next = at[1 + strspn(at + 1, " \t\r\n")];
        if (next == '}' || next == ']')
            return "not valid JSON: a comma after the last item";
    }
    return *at ? NULL : not_json;
}

/* Goes past the next number and returns its start, or NULL if there is none. */
static const char *next_number(scan_t *scan)
{
    while (scan->at < scan->end && !scan->problem) {
        const char *start = scan->at;
        if (*start == '"') {
            pass_string(scan);
        } else if (*start == '-' || (*start >= '0' && *start <= '9')) {
            pass_number(scan);
            return start;
        } else if (!(scan->problem = punctuation_problem(start))) {
            scan->depth += (*start == '{' || *start == '[') - (*start == '}' || *start == ']');
            if (scan->depth > REQUEST_MAX_DEPTH)
                scan->problem = too_deep;
            scan->at++;
        }
    }
    return NULL;
}

/* Visits a tree in the order of its text. */
typedef struct {
    cJSON *parents[REQUEST_MAX_DEPTH];
    size_t depth;
} walk_t;

static cJSON *next_node(walk_t *walk, cJSON *node)
{
    if (node->child && walk->depth < REQUEST_MAX_DEPTH) {
        walk->parents[walk->depth++] = node;
        return node->child;
    }
    while (!node->next && walk->depth)
        node = walk->parents[--walk->depth];
    return node->next;
}

/* A double would round a large id, or a password of digits. */
static bool keep_spellings(cJSON *json, scan_t scan)
{
    walk_t walk = {0};
    for (cJSON *node = json; node; node = next_node(&walk, node)) {
        const char *start = cJSON_IsNumber(node) ? next_number(&scan) : NULL;
        if (!start)
            continue;
        size_t size = (size_t)(scan.at - start);
        node->valuestring = cJSON_malloc(size + 1);
        if (!node->valuestring)
            return false;
        *(char *)mempcpy(node->valuestring, start, size) = '\0';
        node->type = cJSON_Raw;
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

pool_status_t json_read(const char *text, size_t size, cJSON **json)
{
    *json = NULL;
    const scan_t whole = {.at = text, .end = text + size};
    scan_t scan = whole;
    while (next_number(&scan))
        continue;
    if (scan.problem == too_deep) {
        json_fail_at(text, scan.at, too_deep);
        return POOL_OVERLOADED;
    }

    const char *stop = text;
    pthread_mutex_lock(&parser_lock);
    errno = 0;
    cJSON *parsed = cJSON_ParseWithLengthOpts(text, size + 1, &stop, true);
    bool no_memory = errno == ENOMEM;
    pthread_mutex_unlock(&parser_lock);

    if (!parsed && no_memory)
        return fail_no_memory();
    /* Of two faults, the one on the earlier line is the cause. */
    if (!parsed && (!scan.problem || (stop < scan.at && memchr(stop, '\n', (size_t)(scan.at - stop)))))
        return json_fail_at(text, stop, not_json);
    if (scan.problem || !keep_spellings(parsed, whole)) {
        json_free(parsed);
        return scan.problem ? json_fail_at(text, scan.at, scan.problem) : fail_no_memory();
    }
    *json = parsed;
    return POOL_OK;
}

void json_free(cJSON *json)
{
    walk_t walk = {0};
    for (cJSON *node = json; node; node = next_node(&walk, node))
        if (node->valuestring)
            explicit_bzero(node->valuestring, strlen(node->valuestring));
    cJSON_Delete(json);
}

const char *json_scalar(const cJSON *value, char digits[JSON_DIGITS_SIZE])
{
    if (cJSON_IsBool(value))
        return cJSON_IsTrue(value) ? "true" : "false";
    if (!cJSON_IsRaw(value))
        return value->valuestring;
    /* 30.000 is thirty to some people and thirty thousand to others, so it stays as it is, to be refused. */
    const char *point = strchr(value->valuestring, '.');
    bool ambiguous = point && strspn(point + 1, DIGITS) == 3;
    double number = value->valuedouble;
    if (!ambiguous && number >= 0 && number < 0x1p53 && number == (double)(int64_t)number) {
        snprintf(digits, JSON_DIGITS_SIZE, "%" PRId64, (int64_t)number);
        return digits;
    }
    return value->valuestring;
}
