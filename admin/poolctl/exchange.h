/* Requests to many sockets at once, so that none waits for another. */
#ifndef POOLCTL_EXCHANGE_H
#define POOLCTL_EXCHANGE_H

#include "alloc.h"
#include "channel.h"
#include "member.h"

#include <stdint.h>

/* A program with an admin socket. */
typedef struct {
    char *socket;  /* the path to show */
    char *address; /* the path to connect to */
    int handle;    /* a descriptor that `address` goes through, or -1 */
    pid_t peer;    /* the listening process, once known; if another takes over the socket, it is sent nothing */
    pid_t pid;     /* the number to show */
    char *program; /* NULL until it has answered */
    size_t exchanges_open;
} process_t;

typedef struct {
    process_t *process;
    const char *pool; /* or NULL, for the whole process */

    /* Either a reply, with its line as it came, or a problem. */
    cJSON *reply;
    char *line;
    char *problem;
    bool stale; /* the problem is that nobody listens */
    bool sent;  /* it may have been carried out, whatever the problem */

    char *request;
    channel_t channel;
} exchange_t;

typedef struct {
    exchange_t *items;
    size_t count;
} exchanges_t;

#define FOR_EACH_EXCHANGE(exchange, exchanges) \
    for (exchange_t * (exchange) = (exchanges)->items; (exchange) != exchanges_end(exchanges); (exchange)++)

static inline exchange_t *exchanges_end(const exchanges_t *exchanges)
{
    return exchanges->count ? exchanges->items + exchanges->count : exchanges->items;
}

/* `process` and `pool` must outlive the exchanges. */
void exchanges_add(exchanges_t *exchanges, process_t *process, const char *pool, const cJSON *request);
/* Returns when each has a reply or a problem. INT64_MAX is no limit. */
void exchanges_run(exchanges_t *exchanges, int64_t timeout_ms);
void exchanges_free(exchanges_t *exchanges);

/* NULL unless the reply says "ok". */
const cJSON *exchange_result(const exchange_t *exchange);
/* Names the process and the pool. free() it. */
char *exchange_origin(const exchange_t *exchange);
/* The origin, and what went wrong. free() it. */
char *exchange_failure(const exchange_t *exchange);
/* `line`, a reply, with the process and pool that it came from added. */
void print_reply(const char *line, const process_t *process, const char *pool);

#endif
