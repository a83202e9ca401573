/* Sends random commands to the admin socket. Each must be answered, whatever state the server is in. */
#include "soak.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { LONGEST_PAUSE_MS = 150 };

static FILE *dial(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        fail("cannot connect to %s", path);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = PATIENCE_MS / 1000}, sizeof(struct timeval));
    return fdopen(fd, "r");
}

/* suspend_policy=block is left out, since it stops the deadlines that the soak checks. */
static void choose(const soak_t *soak, unsigned *seed, char *command, size_t size)
{
    static const char *const commands[] = {"\"metrics\"",
                                           "\"connections\"",
                                           "\"events\"",
                                           "\"soft_evict\"",
                                           "\"suspend\",\"for\":60",
                                           "\"suspend\",\"for\":200,\"drain\":100",
                                           "\"resume\"",
                                           "\"switchover\",\"options\":{\"username\":\"app\"},\"drain\":200"};
    static const char *const options[][3] = {{"idle_timeout", "50ms", "10m"},
                                             {"max_lifetime", "700ms", "30m"},
                                             {"keepalive_time", "30ms", "2m"},
                                             {"alive_bypass_window", "0", "500ms"},
                                             {"validation_timeout", "200ms", "5s"},
                                             {"login_timeout", "500ms", "5s"},
                                             {"query_timeout", "300ms", "0"},
                                             {"leak_detection_threshold", "100ms", "0"},
                                             {"max_waiters", "8", "0"},
                                             {"suspend_policy", "fail", "wait"},
                                             {"session_reset", "always", "auto"},
                                             {"statement_cache_size", "1", "64"}};
    const char *const *option = PICK(seed, options);
    unsigned kind = (unsigned)rand_r(seed) % 10, luck = (unsigned)rand_r(seed);
    pool_stats_t stats;
    must(pool_stats(soak->pool, &stats, sizeof stats));

    if (kind < 4)
        snprintf(command, size, "%s", commands[luck % COUNT_OF(commands)]);
    else if (kind < 8)
        snprintf(command, size, "\"set\",\"options\":{\"%s\":\"%s\"}", option[0], option[luck % 3 ? 2 : 1]);
    else if (kind < 9)
        snprintf(command, size, "\"resize\",\"maximum_pool_size\":%u,\"minimum_idle\":%u",
                 luck % 3 ? soak->connections : 1 + luck / 3 % soak->connections, luck % 2);
    else
        snprintf(command, size, "\"abort\",\"connection\":%u", (unsigned)stats.created);
}

static bool is_fair_refusal(const char *command, const char *reply)
{
    return (strstr(command, "drain") && (strstr(reply, "\"timeout\"") || strstr(reply, "\"connect\""))) ||
           (strstr(command, "abort") && strstr(reply, "no connection"));
}

void *steer_pool(void *arg)
{
    const soak_t *soak = arg;
    unsigned seed = ~soak->seed, sent = 0, refused = 0;
    FILE *socket = dial(soak->socket);
    char command[160], *reply = NULL;
    for (size_t room = 0; now_ms() < soak->end_ms; sent++) {
        usleep(1000 * (useconds_t)(rand_r(&seed) % LONGEST_PAUSE_MS));
        choose(soak, &seed, command, sizeof command);
        dprintf(fileno(socket), "{\"pool\":\"bank\",\"command\":%s}\n", command);
        if (getline(&reply, &room, socket) <= 0)
            fail("no reply to %s", command);
        bool done = strncmp(reply, "{\"ok\":true", strlen("{\"ok\":true")) == 0;
        if (!done && !is_fair_refusal(command, reply))
            fail("%s was refused: %s", command, reply);
        refused += !done;
    }
    free(reply);
    fclose(socket);
    printf("steering: %u commands, of which %u were refused with good reason\n", sent, refused);
    return NULL;
}
