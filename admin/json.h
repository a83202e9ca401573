/* JSON values as a tree.
 *
 * The library calls no JSON library, because it shares its process with a program that may use the same one. A cJSON
 * that the program exports replaces ours, even inside libcjson.so, and cJSON's allocator and error position are
 * global. Neither RTLD_DEEPBIND nor dlmopen() exists on musl. poolctl has a process to itself, and uses cJSON. */
#ifndef LIBPOOL_JSON_H
#define LIBPOOL_JSON_H

#include <stddef.h>

/* The reader refuses deeper nesting, which bounds the recursion of every function that walks a tree. */
enum { JSON_MAX_DEPTH = 32 };

typedef enum { JSON_NULL, JSON_BOOLEAN, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } json_type_t;

typedef struct json {
    json_type_t type;
    const char *key; /* NULL unless the value is a member of an object */
    /* A string's contents, or the spelling of a number or a boolean; else NULL. Numbers stay text because a double
     * would round a large id, or a password of digits. */
    const char *text;
    struct json *first, *last; /* the items of an array or an object */
    struct json *next;
    size_t storage_size;
    char storage[]; /* holds `key` and `text` */
} json_t;

#define FOR_EACH_ITEM(item, parent) for (const json_t *(item) = (parent)->first; (item); (item) = (item)->next)

/* Makes a value from copies of `key` and `text`, and appends it to `parent` unless that is NULL.
 * Returns NULL if out of memory. */
json_t *json_add(json_t *parent, const char *key, json_type_t type, const char *text);
/* Frees a whole tree, which may be NULL. It wipes the strings first, since they may be passwords. */
void json_free(json_t *root);

/* NULL unless `value` is a string. */
static inline const char *json_string(const json_t *value)
{
    return value && value->type == JSON_STRING ? value->text : NULL;
}

#endif
