/* One connection to an admin socket, which never blocks. */
#ifndef POOLCTL_CHANNEL_H
#define POOLCTL_CHANNEL_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef struct {
    int fd;
    pid_t peer;         /* who listens, by our numbering; 0 if it is outside our PID namespace */
    const char *unsent; /* set by the user, who keeps it until unsent_size is 0 */
    size_t unsent_size;
    char *received;
    size_t received_size, taken;
    bool ended; /* nothing more will arrive */
} channel_t;

/* Returns 0 or an error number: EAGAIN if the listener's backlog is full. */
int channel_open(channel_t *channel, const char *path);
void channel_close(channel_t *channel);

struct pollfd channel_interest(const channel_t *channel);
/* Sends and receives what it can. */
void channel_pump(channel_t *channel);
/* The next whole line, without its end, or NULL. It lasts until the next pump. */
const char *channel_line(channel_t *channel);

#endif
