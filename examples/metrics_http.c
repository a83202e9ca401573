/* Serves /metrics from the program's own HTTP handler, with no admin socket.
 *
 *     cc metrics_http.c $(pkg-config --cflags --libs libpool libcjson)
 *     ./a.out 9400 &
 *     curl http://127.0.0.1:9400/metrics
 *
 * Copy metrics_text(); the rest stands in for the HTTP server that your program has. Port 0 takes a free one.
 */
#include <arpa/inet.h>
#include <cJSON.h>
#include <pool.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

/* The metrics of every pool in this process. free() them; NULL if out of memory. */
static char *metrics_text(void)
{
    char *line = pool_admin_execute("{\"command\":\"prometheus\"}");
    cJSON *reply = cJSON_Parse(line);
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(cJSON_GetObjectItem(reply, "result"), "text"));
    char *copy = text ? strdup(text) : NULL;
    cJSON_Delete(reply);
    free(line);
    return copy;
}

static void respond(int peer, const char *status, const char *body)
{
    dprintf(peer, "HTTP/1.0 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n", status);
    dprintf(peer, "Content-Length: %zu\r\n\r\n%s", strlen(body), body);
}

static void handle(int peer)
{
    struct timeval patience = {.tv_sec = 5};
    setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    char request[8192] = "";
    for (size_t size = 0; !strstr(request, "\r\n\r\n");) {
        ssize_t got = read(peer, request + size, sizeof request - 1 - size);
        if (got <= 0)
            return;
        size += (size_t)got;
    }
    if (strstr(request, "GET /metrics ") != request) {
        respond(peer, "404 Not Found", "Try /metrics\n");
        return;
    }
    char *text = metrics_text();
    respond(peer, text ? "200 OK" : "503 Service Unavailable", text ? text : "");
    free(text);
}

int main(int argc, char **argv)
{
    unsigned long port = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 16) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        perror("cannot listen");
        return 1;
    }
    signal(SIGPIPE, SIG_IGN);

    pool_t *pool;
    if (pool_open_url("sqlite::memory:?pool_name=shop", &pool) != POOL_OK) {
        fprintf(stderr, "%s\n", pool_errmsg());
        return 1;
    }
    printf("http://127.0.0.1:%d/metrics\n", ntohs(address.sin_port));
    fflush(stdout);

    for (int peer; (peer = accept(listener, NULL, NULL)) >= 0; close(peer))
        handle(peer);
    perror("cannot accept");
    pool_close(pool);
    return 1;
}
