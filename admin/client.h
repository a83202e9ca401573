/* One connection to the admin socket, served by a thread of its own so that it delays no other. */
#ifndef LIBPOOL_CLIENT_H
#define LIBPOOL_CLIENT_H

#include "control/control.h"
#include "framing.h"

#include <pthread.h>

typedef enum {
    CLIENT_IDLE, /* reading or writing, which shutdown() ends at once */
    CLIENT_BUSY, /* in a command */
    CLIENT_DROPPED,
    CLIENT_DONE
} client_state_t;

/* The atomics are sequentially consistent: nothing here is hot. */
typedef struct {
    int fd;      /* the server's to close, after client_join() */
    int done_fd; /* an eventfd, written once the state is CLIENT_DONE */
    pthread_t thread;
    actor_t actor;
    _Atomic client_state_t state;
    _Atomic int64_t idle_since;
    framer_t framer;
} client_t;

/* `client` is all zeros but for its descriptors. */
pool_status_t client_start(client_t *client);
/* Each has the client's thread end soon, and run no further command. */
bool client_drop_if_idle(client_t *client);
void client_drop(client_t *client);
void client_join(client_t *client);

/* Tells a peer that gets no thread the calling thread's last failure. Never blocks. */
void client_turn_away(int fd, pool_status_t status);

#endif
