/* Why a connection was closed: X(constant, name). */
#ifndef LIBPOOL_CLOSE_REASON_H
#define LIBPOOL_CLOSE_REASON_H

#define CLOSE_REASONS(X)                  \
    X(CLOSE_IDLE_TIMEOUT, "idle_timeout") \
    X(CLOSE_MAX_LIFETIME, "max_lifetime") \
    X(CLOSE_EVICTED, "evicted")           \
    X(CLOSE_RESIZED, "resized")           \
    X(CLOSE_DEAD, "dead")                 \
    X(CLOSE_BROKEN, "broken")             \
    X(CLOSE_DIRTY, "dirty")               \
    X(CLOSE_DEMOTED, "demoted")           \
    X(CLOSE_DISCARDED, "discarded")       \
    X(CLOSE_ABORTED, "aborted")           \
    X(CLOSE_SHUTDOWN, "shutdown")         \
    X(CLOSE_SHARED_LIMIT, "shared_limit")

#define AS_CONSTANT(constant, name) constant,
typedef enum { CLOSE_REASONS(AS_CONSTANT) CLOSE_REASON_COUNT } close_reason_t;
#undef AS_CONSTANT

static inline const char *close_reason_name(close_reason_t reason)
{
#define AS_NAME(constant, name) [constant] = (name),
    static const char *const names[] = {CLOSE_REASONS(AS_NAME)};
#undef AS_NAME
    return names[reason];
}

#endif
