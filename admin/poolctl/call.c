/* Requests to many sockets at once. Each has a connection of its own, since a connection's replies come in order. */
#include "call.h"

#include "base/clock.h"
#include "proc.h"
#include "text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CALLS_PER_PROCESS = 32, /* half of the clients that a server keeps */
    TICK_MS = 50            /* how soon a full backlog is tried again, and a stopped process noticed */
};

static const char not_ours[] = "the reply is not that of a libpool admin socket";

void calls_add(calls_t *calls, process_t *process, const char *pool, const cJSON *request)
{
    cJSON *addressed = cJSON_Duplicate(request, true);
    if (pool)
        cJSON_AddStringToObject(addressed, "pool", pool);
    char *text = checked(cJSON_PrintUnformatted(addressed));
    calls->items = grow(calls->items, calls->count, sizeof *calls->items);
    calls->items[calls->count++] =
        (call_t){.process = process, .pool = pool, .request = text_of("%s\n", text), .channel.fd = -1};
    free(text);
    cJSON_Delete(addressed);
}

static bool is_over(const call_t *call)
{
    return call->reply || call->problem;
}

/* Takes over `problem`, which is NULL after a reply. */
static void finish(call_t *call, char *problem)
{
    call->problem = problem;
    if (call->channel.fd >= 0)
        call->process->calls_open--;
    channel_close(&call->channel);
}

static void finish_if_stopped(call_t *call)
{
    if (proc_is_stopped(call->process->peer))
        finish(call, text_of("process %d is stopped", call->process->peer));
}

static void start(call_t *call)
{
    process_t *process = call->process;
    if (process->calls_open == CALLS_PER_PROCESS)
        return;
    int error = channel_open(&call->channel, process->address);
    if (error == EAGAIN)
        return;
    if (error) {
        call->stale = error == ECONNREFUSED || error == ENOENT;
        finish(call, copy(error == ECONNREFUSED ? "nothing listens there" : strerror(error)));
        return;
    }
    process->calls_open++;
    if (process->peer && process->peer != call->channel.peer) {
        finish(call, text_of("the socket is no longer that of process %d", process->peer));
        return;
    }
    process->peer = call->channel.peer;
    /* Before sending, or a change would be carried out whenever the process is continued. */
    finish_if_stopped(call);
    if (is_over(call))
        return;
    call->channel.unsent = call->request;
    call->channel.unsent_size = strlen(call->request);
    call->sent = true;
}

static void receive(call_t *call)
{
    channel_pump(&call->channel);
    const char *line = channel_line(&call->channel);
    if (!line) {
        if (call->channel.ended)
            finish(call, copy("the connection ended without a reply"));
        return;
    }
    cJSON *reply = cJSON_ParseWithOpts(line, NULL, true);
    if (cJSON_IsBool(member(reply, "ok"))) {
        call->reply = reply;
        call->line = copy(line);
        finish(call, NULL);
    } else {
        cJSON_Delete(reply);
        finish(call, copy(not_ours));
    }
}

/* Waits for news once, and handles it. False if nothing is left to wait for. */
static bool step(calls_t *calls, struct pollfd *interests)
{
    bool pending = false;
    nfds_t open = 0;
    FOR_EACH_CALL (call, calls) {
        if (!is_over(call) && call->channel.fd < 0)
            start(call);
        if (call->channel.fd >= 0)
            interests[open++] = channel_interest(&call->channel);
        pending = pending || !is_over(call);
    }
    if (!pending)
        return false;
    bool quiet = poll(interests, open, TICK_MS) == 0;
    FOR_EACH_CALL (call, calls) {
        if (call->channel.fd < 0)
            continue;
        if (interests++->revents)
            receive(call);
        else if (quiet)
            finish_if_stopped(call);
    }
    return true;
}

void calls_run(calls_t *calls, int64_t timeout_ms)
{
    int64_t deadline = clock_after(clock_now(), timeout_ms);
    struct pollfd *interests = allocate(calls->count * sizeof *interests);
    while (step(calls, interests) && clock_now() < deadline)
        continue;
    free(interests);

    char *waited = text_duration((double)timeout_ms);
    FOR_EACH_CALL (call, calls)
        if (!is_over(call))
            finish(call, text_of("no answer within %s", waited));
    free(waited);
}

void calls_free(calls_t *calls)
{
    FOR_EACH_CALL (call, calls) {
        cJSON_Delete(call->reply);
        free(call->line);
        free(call->problem);
        free(call->request);
    }
    free(calls->items);
    *calls = (calls_t){0};
}

const cJSON *call_result(const call_t *call)
{
    const cJSON *result = member(call->reply, "result");
    return cJSON_IsTrue(member(call->reply, "ok")) && cJSON_IsObject(result) ? result : NULL;
}

char *call_failure(const call_t *call)
{
    const process_t *process = call->process;
    char *text = process->program ? text_of("%s[%d]", process->program, process->pid) : copy(process->socket);
    if (call->pool)
        append(&text, " ", "pool %s", call->pool);
    const cJSON *error = member(call->reply, "error");
    if (error)
        append(&text, ": ", "%s (%s)", member_text(error, "message"), member_text(error, "code"));
    else
        append(&text, ": ", "%s", call->problem ? call->problem : not_ours);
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
