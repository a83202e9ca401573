/* Parses the command line. */
#ifndef POOLCTL_COMMAND_LINE_H
#define POOLCTL_COMMAND_LINE_H

#include "arguments.h"

/* False if there is nothing to run: after --help, --version or a mistake. Delete the request either way. */
bool command_line_parse(arguments_t *arguments, int argc, char **argv, exit_status_t *status);

#endif
