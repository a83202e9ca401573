/* The table of commands, and the requests that they make. */
#ifndef POOLCTL_COMMANDS_H
#define POOLCTL_COMMANDS_H

#include "arguments.h"

typedef struct command {
    const char *name, *usage, *summary;
    exit_status_t (*run)(const arguments_t *arguments);
    void (*show)(const exchanges_t *exchanges, const arguments_t *arguments);
    unsigned takes;
    bool one_pool; /* it makes no sense with --all */
    size_t least_operands, most_operands;
    /* Puts one operand into the request. Returns NULL, or what is wrong with it. */
    const char *(*add_operand)(cJSON *request, size_t index, const char *operand);
} command_t;

extern const command_t commands[]; /* ends with a NULL name */

/* Both explain a mistake, and return NULL. */
const command_t *command_find(const char *name);
cJSON *command_request(const command_t *command, char *const *operands, size_t count);

/* How much of the start of `word` could be the name of a command or an option. */
size_t name_length(const char *word);

#endif
