/* pool_config_t: the values that a program or a file gives for some of the options. */
#ifndef LIBPOOL_CONFIG_H
#define LIBPOOL_CONFIG_H

#include "config/hooks.h"
#include "config/option_table.h"

struct libpool_config {
    option_value_t values[OPTION_COUNT];
    hook_t *hooks[HOOK_COUNT];
    char *source; /* the absolute path of the file that it was loaded from, or NULL; freed with it */
};

/* Replaces `*into` with a copy of `*from`, or fails and leaves it alone. */
pool_status_t value_assign(option_value_t *into, const option_value_t *from);

/* Like pool_config_set(), but NULL asks a running pool to go back to the default. */
pool_status_t config_change(pool_config_t *config, option_id_t id, const char *text);
/* Moves the source and every value that `from` has into `into`. Cannot fail. */
void config_absorb(pool_config_t *into, pool_config_t *from);

/* Wipes a text that may hold a password, then frees it. */
void secret_free(char *text);

#endif
