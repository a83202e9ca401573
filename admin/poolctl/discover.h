/* Finding the processes to talk to, and their pools. */
#ifndef POOLCTL_DISCOVER_H
#define POOLCTL_DISCOVER_H

#include "exchange.h"

/* At most one is set; none means the default folder. */
typedef struct {
    const char *socket, *dir;
    pid_t pid;
} where_t;

typedef struct {
    process_t *processes; /* one for each socket, live or not */
    size_t process_count;
    exchanges_t listings; /* their replies to `list`, by process number */
    char **problems;      /* one for each process that is there but cannot be reached */
    size_t problem_count;
    size_t answered;
    char *why_empty; /* what to say if there is neither an answer nor a problem */
} fleet_t;

void fleet_discover(fleet_t *fleet, const where_t *where, int64_t timeout_ms);
void fleet_free(fleet_t *fleet);

/* The pools in a listing, or NULL if the process gave none. */
const cJSON *listed_pools(const exchange_t *listing);
/* Whether a listed pool is the one named, or none is named. */
bool pool_is_selected(const cJSON *pool, const char *name);

#endif
