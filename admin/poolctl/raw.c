/* The raw command: standard input goes to the sockets as it is, and replies are printed as they come. */
#include "run.h"
#include "text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    const process_t *process;
    channel_t channel;
    bool replied;
} link_t;

typedef struct {
    link_t *links;
    size_t count;
    bool labelled;  /* replies say which process they are from */
    bool asked;     /* the input has had more than spaces */
    bool exhausted; /* the input has ended */
    bool failed;
    char input[1 << 16];
} relay_t;

static void fail(relay_t *relay, const process_t *process, const char *why)
{
    complain("%s[%d]: %s", process->program, process->pid, why);
    relay->failed = true;
}

static void read_input(relay_t *relay)
{
    ssize_t size = read(STDIN_FILENO, relay->input, sizeof relay->input - 1);
    if (size < 0) {
        complain("cannot read the requests: %s", strerror(errno));
        relay->failed = true;
        size = 0;
    }
    relay->input[size] = '\0';
    relay->asked = relay->asked || strspn(relay->input, " \t\r\n") < (size_t)size;
    relay->exhausted = size == 0;
    for (size_t i = 0; i < relay->count; i++) {
        channel_t *channel = &relay->links[i].channel;
        channel->unsent = relay->input;
        channel->unsent_size = (size_t)size;
        if (relay->exhausted)
            shutdown(channel->fd, SHUT_WR);
    }
}

static void print_replies(relay_t *relay, link_t *link)
{
    channel_pump(&link->channel);
    for (const char *line; (line = channel_line(&link->channel));) {
        cJSON *reply = cJSON_Parse(line);
        relay->failed = relay->failed || !cJSON_IsTrue(member(reply, "ok"));
        cJSON_Delete(reply);
        link->replied = true;
        if (relay->labelled)
            print_reply(line, link->process, NULL);
        else
            puts(line);
    }
    fflush(stdout);
    if (link->channel.ended && (!relay->exhausted || (relay->asked && !link->replied)))
        fail(relay, link->process, "the connection ended before every request was answered");
}

/* Waits for news once, and handles it. False when it is all over. */
static bool step(relay_t *relay, struct pollfd *interests, int timeout_ms)
{
    bool open = false, sending = false;
    for (size_t i = 0; i < relay->count; i++) {
        const channel_t *channel = &relay->links[i].channel;
        interests[i] = channel_interest(channel);
        open = open || !channel->ended;
        sending = sending || (!channel->ended && channel->unsent_size);
    }
    if (!open)
        return false;
    bool reading = !relay->exhausted && !sending;
    interests[relay->count] = (struct pollfd){.fd = reading ? STDIN_FILENO : -1, .events = POLLIN};
    /* Whoever types the requests may take their time. */
    bool late = poll(interests, relay->count + 1, reading ? -1 : timeout_ms) == 0;
    for (size_t i = 0; i < relay->count; i++) {
        if (interests[i].revents)
            print_replies(relay, &relay->links[i]);
        else if (late && !relay->links[i].channel.ended)
            fail(relay, relay->links[i].process, "no answer within the timeout");
    }
    if (interests[relay->count].revents)
        read_input(relay);
    return !late;
}

static exit_status_t relay_to(const fleet_t *fleet, const arguments_t *arguments)
{
    if (fleet->answered + fleet->problem_count > 1 && !arguments->all) {
        complain("raw could mean several processes; choose one with --pid, or give --all");
        return EXIT_USAGE;
    }
    relay_t relay = {.links = allocate(fleet->answered * sizeof(link_t)),
                     .labelled = arguments->all,
                     .failed = fleet->problem_count > 0};
    FOR_EACH_EXCHANGE (listing, &fleet->listings) {
        if (!listed_pools(listing))
            continue;
        link_t *link = &relay.links[relay.count++];
        link->process = listing->process;
        int error = channel_open(&link->channel, link->process->address);
        if (error)
            fail(&relay, link->process, strerror(error));
    }
    struct pollfd *interests = allocate((relay.count + 1) * sizeof *interests);
    int timeout_ms = arguments->timeout_ms && arguments->timeout_ms <= INT32_MAX ? (int)arguments->timeout_ms : -1;
    while (step(&relay, interests, timeout_ms))
        continue;
    for (size_t i = 0; i < relay.count; i++)
        channel_close(&relay.links[i].channel);
    free(interests);
    free(relay.links);
    return relay.failed ? EXIT_REFUSED : EXIT_DONE;
}

exit_status_t run_raw(const arguments_t *arguments)
{
    fleet_t fleet;
    exit_status_t status = find_fleet(&fleet, arguments);
    if (status == EXIT_DONE)
        status = relay_to(&fleet, arguments);
    fleet_free(&fleet);
    return status;
}
