/* The command line. */
#ifndef POOLCTL_ARGUMENTS_H
#define POOLCTL_ARGUMENTS_H

#include "discover.h"

/* The options that only some commands take. */
enum { TAKES_POOL = 1, TAKES_FOR = 2, TAKES_DRAIN = 4, TAKES_USES = 8, TAKES_COUNT = 16 };

typedef struct {
    const struct command *command;
    where_t where;
    const char *pool; /* or NULL */
    bool all, json;
    int64_t timeout_ms; /* 0 if not given */
    int64_t count;      /* of top's frames; 0 is no limit */
    cJSON *request;     /* all of it but the pool */
} arguments_t;

/* False if there is nothing to run: after --help, --version or a mistake. Delete the request either way. */
bool arguments_parse(arguments_t *arguments, int argc, char **argv, exit_status_t *status);

/* How long to wait for a reply that should come at once. */
int64_t arguments_patience(const arguments_t *arguments);

#endif
