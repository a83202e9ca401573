/* One connection to an admin socket, which never blocks. */
#include "channel.h"

#include "alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The longest reply is several times that of `connections` on the largest pool. */
enum { READ_SIZE = 256 << 10, LONGEST_REPLY = 128 << 20 };

static int connect_to(int fd, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int handle = -1;
    if (strlen(path) < sizeof address.sun_path)
        memcpy(address.sun_path, path, strlen(path));
    else if ((handle = open(path, O_PATH | O_CLOEXEC)) >= 0)
        snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", handle);
    else
        return errno;
    int error = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? 0 : errno;
    if (handle >= 0)
        close(handle);
    return error;
}

int channel_open(channel_t *channel, const char *path)
{
    *channel = (channel_t){.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    int error = channel->fd < 0 ? errno : connect_to(channel->fd, path);
    struct ucred peer;
    if (error)
        channel_close(channel);
    else if (getsockopt(channel->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0)
        channel->peer = peer.pid;
    return error;
}

void channel_close(channel_t *channel)
{
    if (channel->fd >= 0)
        close(channel->fd);
    free(channel->received);
    *channel = (channel_t){.fd = -1, .ended = true};
}

struct pollfd channel_interest(const channel_t *channel)
{
    return (struct pollfd){.fd = channel->ended ? -1 : channel->fd,
                           .events = channel->unsent_size ? POLLIN | POLLOUT : POLLIN};
}

static void send_some(channel_t *channel)
{
    ssize_t sent = send(channel->fd, channel->unsent, channel->unsent_size, MSG_NOSIGNAL);
    if (sent >= 0) {
        channel->unsent += sent;
        channel->unsent_size -= (size_t)sent;
    } else if (errno != EAGAIN) {
        /* The server has hung up, but may have said why. */
        channel->unsent_size = 0;
    }
}

void channel_pump(channel_t *channel)
{
    if (channel->unsent_size)
        send_some(channel);

    static char more[READ_SIZE];
    ssize_t size = recv(channel->fd, more, sizeof more, 0);
    size_t kept = channel->received_size - channel->taken;
    if (size <= 0 || kept > LONGEST_REPLY) {
        channel->ended = size >= 0 || errno != EAGAIN;
        return;
    }
    if (channel->taken)
        memmove(channel->received, channel->received + channel->taken, kept);
    channel->taken = 0;
    channel->received_size = kept + (size_t)size;
    channel->received = checked(realloc(channel->received, channel->received_size));
    memcpy(channel->received + kept, more, (size_t)size);
}

const char *channel_line(channel_t *channel)
{
    if (channel->taken == channel->received_size)
        return NULL;
    char *line = channel->received + channel->taken;
    char *end = memchr(line, '\n', channel->received_size - channel->taken);
    if (!end)
        return NULL;
    *end = '\0';
    channel->taken += (size_t)(end - line) + 1;
    return line;
}
