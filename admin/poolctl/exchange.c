/* Requests to many sockets at once. Each has a connection of its own, since a connection's replies come in order. */
#include "exchange.h"

#include "base/clock.h"
#include "procfs.h"
#include "text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXCHANGES_PER_PROCESS = 32, /* half of the clients that a server keeps */
    TICK_MS = 50                /* how soon a full backlog is tried again, and a stopped process noticed */
};

static const char not_ours[] = "the reply is not that of a libpool admin socket";

void exchanges_add(exchanges_t *exchanges, process_t *process, const char *pool, const cJSON *request)
{
    cJSON *addressed = cJSON_Duplicate(request, true);
    if (pool)
        cJSON_AddStringToObject(addressed, "pool", pool);
    char *text = checked(cJSON_PrintUnformatted(addressed));
    exchanges->items = grow(exchanges->items, exchanges->count, sizeof *exchanges->items);
    exchanges->items[exchanges->count++] =
        (exchange_t){.process = process, .pool = pool, .request = text_of("%s\n", text), .channel.fd = -1};
    free(text);
    cJSON_Delete(addressed);
}

static bool is_over(const exchange_t *exchange)
{
    return exchange->reply || exchange->problem;
}

/* Takes over `problem`, which is NULL after a reply. */
static void finish(exchange_t *exchange, char *problem)
{
    exchange->problem = problem;
    if (exchange->channel.fd >= 0)
        exchange->process->exchanges_open--;
    channel_close(&exchange->channel);
}

static void finish_if_stopped(exchange_t *exchange)
{
    if (proc_is_stopped(exchange->process->peer))
        finish(exchange, text_of("process %d is stopped", exchange->process->peer));
}

static void start(exchange_t *exchange)
{
    process_t *process = exchange->process;
    if (process->exchanges_open == EXCHANGES_PER_PROCESS)
        return;
    int error = channel_open(&exchange->channel, process->address);
    if (error == EAGAIN)
        return;
    if (error) {
        exchange->stale = error == ECONNREFUSED || error == ENOENT;
        finish(exchange, copy(error == ECONNREFUSED ? "nothing listens there" : strerror(error)));
        return;
    }
    process->exchanges_open++;
    if (process->peer && process->peer != exchange->channel.peer) {
        finish(exchange, text_of("the socket is no longer that of process %d", process->peer));
        return;
    }
    process->peer = exchange->channel.peer;
    /* A stopped process is sent nothing, because it would carry out the change whenever it is continued. */
    finish_if_stopped(exchange);
    if (is_over(exchange))
        return;
    exchange->channel.unsent = exchange->request;
    exchange->channel.unsent_size = strlen(exchange->request);
    exchange->sent = true;
}

static void receive(exchange_t *exchange)
{
    channel_pump(&exchange->channel);
    const char *line = channel_line(&exchange->channel);
    if (!line) {
        if (exchange->channel.ended)
            finish(exchange, copy("the connection ended without a reply"));
        return;
    }
    cJSON *reply = cJSON_ParseWithOpts(line, NULL, true);
    if (cJSON_IsBool(member(reply, "ok"))) {
        exchange->reply = reply;
        exchange->line = copy(line);
        finish(exchange, NULL);
    } else {
        cJSON_Delete(reply);
        finish(exchange, copy(not_ours));
    }
}

/* Waits for news once, and handles it. False if nothing is left to wait for. */
static bool step(exchanges_t *exchanges, struct pollfd *interests)
{
    bool pending = false;
    nfds_t open = 0;
    FOR_EACH_EXCHANGE (exchange, exchanges) {
        if (!is_over(exchange) && exchange->channel.fd < 0)
            start(exchange);
        if (exchange->channel.fd >= 0)
            interests[open++] = channel_interest(&exchange->channel);
        pending = pending || !is_over(exchange);
    }
    if (!pending)
        return false;
    bool quiet = poll(interests, open, TICK_MS) == 0;
    FOR_EACH_EXCHANGE (exchange, exchanges) {
        if (exchange->channel.fd < 0)
            continue;
        if (interests++->revents)
            receive(exchange);
        else if (quiet)
            finish_if_stopped(exchange);
    }
    return true;
}

void exchanges_run(exchanges_t *exchanges, int64_t timeout_ms)
{
    int64_t deadline = clock_after(clock_now(), timeout_ms);
    struct pollfd *interests = allocate(exchanges->count * sizeof *interests);
    while (step(exchanges, interests) && clock_now() < deadline)
        continue;
    free(interests);

    char *waited = text_duration((double)timeout_ms);
    FOR_EACH_EXCHANGE (exchange, exchanges)
        if (!is_over(exchange))
            finish(exchange, text_of("no answer within %s", waited));
    free(waited);
}

void exchanges_free(exchanges_t *exchanges)
{
    FOR_EACH_EXCHANGE (exchange, exchanges) {
        cJSON_Delete(exchange->reply);
        free(exchange->line);
        free(exchange->problem);
        free(exchange->request);
    }
    free(exchanges->items);
    *exchanges = (exchanges_t){0};
}

const cJSON *exchange_result(const exchange_t *exchange)
{
    const cJSON *result = member(exchange->reply, "result");
    return cJSON_IsTrue(member(exchange->reply, "ok")) && cJSON_IsObject(result) ? result : NULL;
}

char *exchange_origin(const exchange_t *exchange)
{
    const process_t *process = exchange->process;
    char *text = process->program ? text_of("%s[%d]", process->program, process->pid) : copy(process->socket);
    if (exchange->pool)
        append(&text, " ", "pool %s", exchange->pool);
    return text;
}

char *exchange_failure(const exchange_t *exchange)
{
    char *text = exchange_origin(exchange);
    const cJSON *error = member(exchange->reply, "error");
    if (error)
        append(&text, ": ", "%s (%s)", member_text(error, "message"), member_text(error, "code"));
    else
        append(&text, ": ", "%s", exchange->problem ? exchange->problem : not_ours);
    return text;
}

void print_reply(const char *line, const process_t *process, const char *pool)
{
    cJSON *origin = cJSON_CreateObject();
    cJSON_AddNumberToObject(origin, "pid", process->pid);
    cJSON_AddStringToObject(origin, "program", process->program);
    if (pool)
        cJSON_AddStringToObject(origin, "pool", pool);
    char *members = checked(cJSON_PrintUnformatted(origin));
    /* Spliced as text: a trip through cJSON would round large counters. */
    const char *end = strrchr(line, '}');
    if (end)
        printf("%.*s,%s\n", (int)(end - line), line, members + 1);
    free(members);
    cJSON_Delete(origin);
}
