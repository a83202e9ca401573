/* The table of commands, and the requests that they make. */
#ifndef POOLCTL_COMMANDS_H
#define POOLCTL_COMMANDS_H

#include "arguments.h"

extern const command_t commands[]; /* ends with a NULL name */

/* Both explain a mistake, and return NULL. */
const command_t *command_find(const char *name);
cJSON *command_request(const command_t *command, char *const *operands, size_t count);

/* How much of the start of `word` could be the name of a command or an option. */
size_t name_length(const char *word);

#endif
