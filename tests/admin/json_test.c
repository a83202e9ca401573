/* The library's JSON: it works beside a program's own cJSON, and its syntax check agrees with cJSON's. */
#include "helpers.h"

#include <stdlib.h>

ADMIN_SUITE(json);

static const char *in_host(const char *file, const char *request)
{
    return output_of(format("'" BUILD_DIR "/tests/admin/cjson_host' '%s' '%s'", file, request));
}

Test(json, a_program_may_export_its_own_cjson)
{
    const char *file = write_file("pool.json", json("{'maximum_pool_size':3,'pool_name':'shop'}"));
    const char *request = json("{'command':'list','id':[1,null,'a',{'b':true}]}");
    assert_contains(in_host(file, request), json("{'ok':true,'id':[1,null,'a',{'b':true}],'result':{'pid':"));
    const char *broken[] = {"{\"a\":[1 2]}", "{\"a\" 1}", "[\"\\udc00\"]",      "[1e]",
                            "[tru]",         "{} x",      format("[1%070d]", 0)};
    for (size_t i = 0; i < sizeof broken / sizeof *broken; i++)
        assert_error(strtok(format("%s", in_host(file, broken[i])), "\n"), "bad_request", "line 1");
}

enum { HEADER = 16 };

/* Blocks from these cannot be passed to free(), nor blocks from malloc() to them. */
static void *offset_malloc(size_t size)
{
    char *block = malloc(HEADER + size);
    return block ? block + HEADER : NULL;
}

static void offset_free(void *block)
{
    free((char *)block - HEADER);
}

Test(json, a_program_may_give_the_shared_cjson_its_own_allocator)
{
    cJSON_InitHooks(&(cJSON_Hooks){offset_malloc, offset_free});
    const char *reply = execute(json("{'command':'help','id':[1.50]}"));
    cJSON_InitHooks(NULL);
    assert_contains(reply, json("'ok':true,'id':[1.50]"));
}

#define ANY_OF(choices, seed) (choices)[(size_t)rand_r(seed) % (sizeof(choices) / sizeof *(choices))]

static const char *random_string(unsigned *seed)
{
    static const char *const pieces[] = {
        "a",       "}",        "\\\"",           "\\\\",           "\\/",     "\\b\\f\\n\\r\\t",
        "\t",      "\\u0001",  "\\u007f",        "\\u0080",        "\\u07FF", "\\u0800",
        "\\uffff", "\xC3\xA9", "\\ud800\\udc00", "\\uDBFF\\uDFFF", ""};
    const char *first = ANY_OF(pieces, seed);
    return format("\"%s%s\"", first, ANY_OF(pieces, seed));
}

static const char *random_value(unsigned *seed, int depth) /* NOLINT(misc-no-recursion) */
{
    static const char *const simple[] = {"null", "true", "false", "0", "-12", "1.50", "2e3", "-0.1E-2", "7e+1"};
    static const char *const spaces[] = {"", "", " ", "\r\n", "\t"};
    int kind = rand_r(seed) % (depth ? 4 : 2);
    if (kind < 2)
        return kind ? random_string(seed) : ANY_OF(simple, seed);
    const char *items = "";
    for (int i = 0, count = rand_r(seed) % 4; i < count; i++) {
        const char *space = ANY_OF(spaces, seed), *key = kind == 2 ? format("%s%s:", random_string(seed), space) : "";
        items = format("%s%s%s%s%s%s", items, i ? "," : "", space, key, random_value(seed, depth - 1), space);
    }
    return format(kind == 2 ? "{%s}" : "[%s]", items);
}

/* Whether the library took `request` for JSON. If it did, cJSON must read the same id from it and from the reply. */
static bool is_read_as_cjson_reads_it(const char *request)
{
    const char *reply = execute(request);
    cr_assert_null(strstr(reply, "nomem"), "the check passed what cJSON refuses: %s", request);
    const cJSON *id = cJSON_GetObjectItem(parse_reply(reply), "id");
    if (!id)
        return false;
    cJSON *expected = cJSON_ParseWithOpts(request, NULL, true);
    cr_assert_not_null(expected, "accepted: %s", request);
    cr_assert_str_eq(printed(id), printed(member(expected, "id")), "%s", request);
    cJSON_Delete(expected);
    return true;
}

Test(json, random_values_are_read_and_printed_as_cjson_does)
{
    static const char alphabet[] = "{}[]\":,\\u0-e. ";
    unsigned seed = 1;
    for (int round = 0; round < 1000; round++) {
        const char *value = random_value(&seed, 3);
        cr_assert(is_read_as_cjson_reads_it(format("{\"id\":%s}", value)), "refused: %s", value);
        char *damaged = format("%s", value), *place = damaged + (size_t)rand_r(&seed) % strlen(value);
        /* Half of a character would come back spelt out, which cJSON does not do. */
        if ((unsigned char)*place < 0x80)
            *place = ANY_OF(alphabet, &seed);
        is_read_as_cjson_reads_it(format("{\"id\":%s}", damaged));
    }
}
