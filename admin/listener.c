/* The admin socket's listener: its life, its clients, and fork(). */
#include "base/thread.h"
#include "client.h"
#include "socket_file.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CLIENTS_MAX = 64, SHORTAGE_PAUSE_MS = 100 };

struct libpool_admin {
    pool_admin_t *next;
    socket_file_t file;
    int listen_fd, wake_fd;
    pthread_t listener;
    atomic_bool stopping;
    bool inherited; /* by this process, in which it has no threads and no descriptors */
    /* The listener's alone to change. The last place is for a newcomer while room is made. */
    client_t *clients[CLIENTS_MAX + 1];
    size_t client_count;
};

/* Held while a descriptor is opened or closed and its record changed, and across fork(), so that a child closes
 * exactly those that it inherited. No other lock of the library is taken under it. */
static pthread_mutex_t descriptors_lock = PTHREAD_MUTEX_INITIALIZER;
static pool_admin_t *servers;

static void lock_descriptors(void)
{
    pthread_mutex_lock(&descriptors_lock);
}

static void unlock_descriptors(void)
{
    pthread_mutex_unlock(&descriptors_lock);
}

static void close_descriptors(const pool_admin_t *admin)
{
    for (size_t i = 0; i < admin->client_count; i++)
        close(admin->clients[i]->fd);
    if (admin->listen_fd >= 0)
        close(admin->listen_fd);
    if (admin->wake_fd >= 0)
        close(admin->wake_fd);
}

/* Open in a child, they would keep a dead parent's socket looking live, and its clients waiting. */
static void disown_in_child(void)
{
    for (; servers; servers = servers->next) {
        close_descriptors(servers);
        servers->inherited = true;
    }
    unlock_descriptors();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(lock_descriptors, unlock_descriptors, disown_in_child);
}

static void free_client(client_t *client)
{
    explicit_bzero(client->framer.text, client->framer.size);
    free(client);
}

/* The last client takes its place. */
static void remove_client(pool_admin_t *admin, size_t index)
{
    client_t *client = admin->clients[index];
    lock_descriptors();
    close(client->fd);
    admin->clients[index] = admin->clients[--admin->client_count];
    unlock_descriptors();
    free_client(client);
}

static void reap_clients(pool_admin_t *admin)
{
    for (size_t i = admin->client_count; i-- > 0;) {
        if (admin->clients[i]->state == CLIENT_DONE) {
            client_join(admin->clients[i]);
            remove_client(admin, i);
        }
    }
}

/* Returns its index, or CLIENTS_MAX if all are in a command. */
static size_t drop_longest_idle(pool_admin_t *admin)
{
    for (;;) {
        size_t longest = CLIENTS_MAX;
        for (size_t i = 0; i < CLIENTS_MAX; i++) {
            const client_t *client = admin->clients[i];
            client_state_t state = client->state;
            if (state == CLIENT_DONE)
                return i;
            if (state == CLIENT_IDLE &&
                (longest == CLIENTS_MAX || client->idle_since < admin->clients[longest]->idle_since))
                longest = i;
        }
        if (longest == CLIENTS_MAX || client_drop_if_idle(admin->clients[longest]))
            return longest;
    }
}

static void welcome_newest(pool_admin_t *admin)
{
    size_t index = admin->client_count - 1;
    if (index == CLIENTS_MAX && (index = drop_longest_idle(admin)) < CLIENTS_MAX) {
        client_join(admin->clients[index]);
        remove_client(admin, index);
    }
    pool_status_t status = index < CLIENTS_MAX
                               ? client_start(admin->clients[index])
                               : fail(POOL_OVERLOADED, "%d other clients are each in a command", CLIENTS_MAX);
    if (status != POOL_OK) {
        client_turn_away(admin->clients[index]->fd, status);
        remove_client(admin, index);
    }
}

/* Returns false if descriptors or memory are short; the peer then stays in the socket's backlog. */
static bool accept_client(pool_admin_t *admin)
{
    client_t *client = calloc(1, sizeof *client);
    if (!client)
        return false;
    client->done_fd = admin->wake_fd;
    lock_descriptors();
    int fd = client->fd = accept4(admin->listen_fd, NULL, NULL, SOCK_CLOEXEC);
    int number = errno;
    if (fd >= 0)
        admin->clients[admin->client_count++] = client;
    unlock_descriptors();
    if (fd < 0) {
        free(client);
        return number == EAGAIN || number == ECONNABORTED;
    }
    welcome_newest(admin);
    return true;
}

static void *listen_for_clients(void *arg)
{
    pool_admin_t *admin = arg;
    bool shortage = false;
    while (!admin->stopping) {
        struct pollfd watched[] = {{.fd = admin->wake_fd, .events = POLLIN},
                                   {.fd = admin->listen_fd, .events = POLLIN}};
        /* In a shortage the socket stays readable, so watching it would spin. */
        if (poll(watched, shortage ? 1 : 2, shortage ? SHORTAGE_PAUSE_MS : -1) < 0 || (watched[0].revents & POLLNVAL)) {
            poll(NULL, 0, SHORTAGE_PAUSE_MS);
            continue;
        }
        eventfd_t ignored;
        if (watched[0].revents && eventfd_read(admin->wake_fd, &ignored) == 0)
            reap_clients(admin);
        shortage = watched[1].revents && !accept_client(admin);
    }
    for (size_t i = 0; i < admin->client_count; i++)
        client_drop(admin->clients[i]);
    for (size_t i = 0; i < admin->client_count; i++)
        client_join(admin->clients[i]);
    return NULL;
}

static pool_status_t open_descriptors(pool_admin_t *admin)
{
    lock_descriptors();
    admin->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    admin->listen_fd = admin->wake_fd < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int number = errno;
    admin->next = servers;
    servers = admin;
    unlock_descriptors();
    return admin->listen_fd < 0 ? fail_system(number, "cannot create the admin socket") : POOL_OK;
}

/* No thread of `admin` is running. */
static void destroy(pool_admin_t *admin)
{
    if (!admin->inherited) {
        socket_file_remove(&admin->file);
        lock_descriptors();
        close_descriptors(admin);
        pool_admin_t **link = &servers;
        while (*link != admin)
            link = &(*link)->next;
        *link = admin->next;
        unlock_descriptors();
    }
    for (size_t i = 0; i < admin->client_count; i++)
        free_client(admin->clients[i]);
    free(admin);
}

pool_status_t pool_admin_start(const char *socket_path, pool_admin_t **admin)
{
    if (!admin)
        return fail(POOL_MISUSE, "pool_admin_start: the place for the handle is NULL");
    *admin = NULL;
    pool_admin_t *server = calloc(1, sizeof *server);
    if (!server)
        return fail_no_memory();
    pool_status_t status = open_descriptors(server);
    if (status == POOL_OK)
        status = socket_file_create(&server->file, server->listen_fd, socket_path);
    if (status == POOL_OK) {
        /* poolctl --pid knows a process with an admin socket by this thread's name. */
        int number = thread_start(&server->listener, "pool-admin", listen_for_clients, server);
        if (number)
            status = fail_system(number, "cannot start the admin socket's thread");
    }
    if (status == POOL_OK)
        *admin = server;
    else
        destroy(server);
    return status;
}

const char *pool_admin_path(const pool_admin_t *admin)
{
    return admin ? admin->file.address.sun_path : NULL;
}

void pool_admin_stop(pool_admin_t *admin)
{
    if (!admin)
        return;
    if (!admin->inherited) {
        admin->stopping = true;
        eventfd_write(admin->wake_fd, 1);
        pthread_join(admin->listener, NULL);
    }
    destroy(admin);
}
