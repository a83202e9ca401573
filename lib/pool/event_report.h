/* What operators are shown of an event, and who can cause one. */
#ifndef LIBPOOL_EVENT_REPORT_H
#define LIBPOOL_EVENT_REPORT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    int64_t time;     /* of the last occurrence, since the Unix epoch */
    const char *kind; /* "set", "suspend", "connect_failed", "leak", ... */
    const char *message;
    uint64_t count; /* a failure that repeats is one event */
    bool by_actor;
    pid_t pid;
    uid_t uid;
} event_report_t;

/* The peer of the admin socket that a command came from. */
typedef struct {
    pid_t pid;
    uid_t uid;
    atomic_bool dismissed;
} actor_t;

#endif
