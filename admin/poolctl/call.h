/* Requests to many sockets at once, so that none waits for another. */
#ifndef POOLCTL_CALL_H
#define POOLCTL_CALL_H

#include "base.h"
#include "channel.h"

#include <stdint.h>

/* A program with an admin socket. */
typedef struct {
    char *socket;  /* the path to show */
    char *address; /* the path to connect to */
    int handle;    /* a descriptor that `address` goes through, or -1 */
    pid_t peer;    /* the listener, once known; no other is then spoken to */
    pid_t pid;     /* the number to show */
    char *program; /* NULL until it has answered */
    size_t calls_open;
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
} call_t;

typedef struct {
    call_t *items;
    size_t count;
} calls_t;

#define FOR_EACH_CALL(call, calls) for (call_t * (call) = (calls)->items; (call) != calls_end(calls); (call)++)

static inline call_t *calls_end(const calls_t *calls)
{
    return calls->count ? calls->items + calls->count : calls->items;
}

/* `process` and `pool` must outlive the calls. */
void calls_add(calls_t *calls, process_t *process, const char *pool, const cJSON *request);
/* Returns when each has a reply or a problem. INT64_MAX is no limit. */
void calls_run(calls_t *calls, int64_t timeout_ms);
void calls_free(calls_t *calls);

/* NULL unless the reply says "ok". */
const cJSON *call_result(const call_t *call);
/* Names the process and pool, and says what went wrong. free() it. */
char *call_failure(const call_t *call);
/* `line`, a reply, with the process and pool that it came from added. */
void print_reply(const char *line, const process_t *process, const char *pool);

#endif
