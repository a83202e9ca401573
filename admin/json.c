/* JSON values as a tree. */
#include "json.h"

#include <stdlib.h>
#include <string.h>

json_t *json_add(json_t *parent, const char *key, json_type_t type, const char *text)
{
    size_t key_size = key ? strlen(key) + 1 : 0, text_size = text ? strlen(text) + 1 : 0;
    json_t *value = malloc(sizeof *value + key_size + text_size);
    if (!value)
        return NULL;
    *value = (json_t){.type = type, .storage_size = key_size + text_size};
    if (key)
        value->key = memcpy(value->storage, key, key_size);
    if (text)
        value->text = memcpy(value->storage + key_size, text, text_size);
    if (parent) {
        *(parent->last ? &parent->last->next : &parent->first) = value;
        parent->last = value;
    }
    return value;
}

void json_free(json_t *root) /* NOLINT(misc-no-recursion) */
{
    if (!root)
        return;
    for (json_t *item = root->first, *next; item; item = next) {
        next = item->next;
        json_free(item);
    }
    explicit_bzero(root->storage, root->storage_size);
    free(root);
}
