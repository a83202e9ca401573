/* An HTTP service on libevent, with one thread that never waits for the database.
 * Usage: http_service URL [PORT [LIMIT-MS]]
 *
 *   POST /visits        records a visit
 *   GET  /visits        counts them
 *   GET  /sum?to=N      adds up 1 to N in SQL, which takes long enough to try the limit or to hang up */
#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <pool.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { HTTP_GATEWAY_TIMEOUT = 504 };

typedef struct {
    pool_t *pool;
    pool_async_t *async;
    int64_t limit_ms;
    struct event_base *base;
    struct evhttp *http;
    struct evhttp_bound_socket *listener;
    struct event *jobs_ended;
} service_t;

/* One request, until its reply. */
typedef struct {
    service_t *service;
    struct evhttp_request *request;
    const char *tag;
    struct event *client_spoke;
    uint64_t job;
    int64_t argument, answer; /* the job's own until reply() */
} call_t;

/* These run on the library's threads, so they leave libevent alone. */

static pool_status_t fetch_answer(pool_conn_t conn, const char *sql, pool_args_t args, call_t *call)
{
    pool_rows_t rows;
    pool_status_t status = pool_query(conn, sql, args, &rows);
    if (status != POOL_OK)
        return status;
    if (pool_rows_next(rows))
        call->answer = pool_rows_int(rows, 0);
    return pool_rows_close(rows);
}

static pool_status_t count_visits(pool_conn_t conn, void *call)
{
    return fetch_answer(conn, "SELECT visits FROM counter", POOL_NO_ARGS, call);
}

static pool_status_t add_visit(pool_conn_t conn, void *call)
{
    pool_status_t status = pool_exec(conn, "UPDATE counter SET visits = visits + 1", POOL_NO_ARGS);
    return status == POOL_OK ? count_visits(conn, call) : status;
}

static pool_status_t add_up(pool_conn_t conn, void *arg)
{
    call_t *call = arg;
    return fetch_answer(conn,
                        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
                        " SELECT sum(i) FROM n",
                        POOL_ARGS(pool_int(call->argument)), call);
}

typedef struct {
    enum evhttp_cmd_type method;
    const char *path, *tag;
    pool_transaction_fn *fn;
    uint32_t flags;
} route_t;

static const route_t routes[] = {
    {EVHTTP_REQ_POST, "/visits", "POST /visits", add_visit, POOL_GROUP_COMMIT},
    {EVHTTP_REQ_GET, "/visits", "GET /visits", count_visits, POOL_READS | POOL_AUTOCOMMIT},
    {EVHTTP_REQ_GET, "/sum", "GET /sum", add_up, POOL_READS | POOL_AUTOCOMMIT},
};

/* The rest runs on the loop's thread. */

static int http_code(pool_status_t status)
{
    switch (status) {
    case POOL_OK:
        return HTTP_OK;
    case POOL_TIMEOUT:
        return HTTP_GATEWAY_TIMEOUT;
    case POOL_BUSY:
    case POOL_CANCELLED:
    case POOL_CLOSED:
    case POOL_OVERLOADED:
    case POOL_SUSPENDED:
        return HTTP_SERVUNAVAIL;
    default:
        return HTTP_INTERNAL;
    }
}

static void stop_watching_client(call_t *call)
{
    if (call->client_spoke)
        event_free(call->client_spoke);
    call->client_spoke = NULL;
}

/* The job's `done`. It comes even after a cancel, so only this frees the call. */
static void reply(pool_status_t status, void *arg)
{
    call_t *call = arg;
    struct evhttp_connection *connection = evhttp_request_get_connection(call->request);
    if (connection)
        evhttp_connection_set_closecb(connection, NULL, NULL);
    stop_watching_client(call);

    if (status == POOL_OK)
        evbuffer_add_printf(evhttp_request_get_output_buffer(call->request), "%lld\n", (long long)call->answer);
    else
        fprintf(stderr, "%s: %s\n", call->tag, pool_errmsg());
    evhttp_send_reply(call->request, http_code(status), NULL, NULL);
    free(call);
}

static void on_hang_up(struct evhttp_connection *connection, void *arg)
{
    (void)connection;
    call_t *call = arg;
    stop_watching_client(call);
    pool_async_cancel(call->service->async, call->job);
}

/* libevent may not read while a reply is due, and would then see a hang-up only afterwards. */
static void on_client_spoke(evutil_socket_t fd, short events, void *call)
{
    (void)events;
    char byte;
    ssize_t size = recv(fd, &byte, 1, MSG_PEEK);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        on_hang_up(NULL, call);
}

static void watch_client(call_t *call)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(call->request);
    evhttp_connection_set_closecb(connection, on_hang_up, call);
    evutil_socket_t fd = bufferevent_getfd(evhttp_connection_get_bufferevent(connection));
    call->client_spoke = event_new(call->service->base, fd, EV_READ, on_client_spoke, call);
    if (call->client_spoke)
        event_add(call->client_spoke, NULL);
}

static const route_t *find_route(enum evhttp_cmd_type method, const char *path)
{
    for (size_t i = 0; path && i < sizeof routes / sizeof *routes; i++)
        if (routes[i].method == method && strcmp(routes[i].path, path) == 0)
            return &routes[i];
    return NULL;
}

static void on_request(struct evhttp_request *request, void *arg)
{
    service_t *service = arg;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const route_t *route = find_route(evhttp_request_get_command(request), evhttp_uri_get_path(uri));
    call_t *call = route && service->async ? malloc(sizeof *call) : NULL;
    if (!call) {
        evhttp_send_error(request, route ? HTTP_SERVUNAVAIL : HTTP_NOTFOUND, NULL);
        return;
    }
    *call = (call_t){.service = service, .request = request, .tag = route->tag};
    const char *query = evhttp_uri_get_query(uri);
    if (query && strncmp(query, "to=", strlen("to=")) == 0)
        call->argument = strtoll(query + strlen("to="), NULL, 10);

    pool_status_t status =
        pool_async_submit(service->async, service->pool,
                          POOL_REQUEST(.limit_ms = service->limit_ms, .tag = route->tag, .flags = route->flags),
                          route->fn, reply, call, &call->job);
    if (status == POOL_OK)
        watch_client(call);
    else
        reply(status, call);
}

static void on_jobs_ended(evutil_socket_t fd, short events, void *async)
{
    (void)fd, (void)events;
    pool_async_dispatch(async);
}

/* Every open request is answered inside pool_async_free(). The loop goes on a moment, to send those replies. */
static void on_stop(evutil_socket_t signal_number, short events, void *arg)
{
    (void)signal_number, (void)events;
    service_t *service = arg;
    if (!service->async)
        return;
    evhttp_del_accept_socket(service->http, service->listener);
    event_del(service->jobs_ended);
    pool_async_free(service->async);
    service->async = NULL;
    event_base_loopexit(service->base, &(struct timeval){.tv_usec = 200000});
}

static bool listen_on(service_t *service, uint16_t port)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    service->listener = evhttp_bind_socket_with_handle(service->http, "127.0.0.1", port);
    if (!service->listener || getsockname(evhttp_bound_socket_get_fd(service->listener), (void *)&address, &size) != 0)
        return false;
    evhttp_set_gencb(service->http, on_request, service);
    printf("http://127.0.0.1:%d\n", ntohs(address.sin_port));
    return fflush(stdout) == 0;
}

static bool serve(service_t *service, uint16_t port)
{
    struct event_base *base = service->base = event_base_new();
    if (!base)
        return false;
    service->http = evhttp_new(base);
    service->jobs_ended =
        event_new(base, pool_async_fd(service->async), EV_READ | EV_PERSIST, on_jobs_ended, service->async);
    struct event *events[] = {service->jobs_ended, evsignal_new(base, SIGINT, on_stop, service),
                              evsignal_new(base, SIGTERM, on_stop, service)};
    const size_t count = sizeof events / sizeof(struct event *);

    bool fine = service->http != NULL;
    for (size_t i = 0; i < count; i++)
        fine = fine && events[i] && event_add(events[i], NULL) == 0;
    fine = fine && listen_on(service, port) && event_base_dispatch(base) == 0;
    if (!fine)
        perror("http_service: cannot serve");

    for (size_t i = 0; i < count; i++)
        if (events[i])
            event_free(events[i]);
    pool_async_free(service->async);
    service->async = NULL;
    if (service->http)
        evhttp_free(service->http);
    event_base_free(base);
    return fine;
}

static pool_status_t create_table(pool_conn_t conn, void *unused)
{
    (void)unused;
    return pool_script(conn, "CREATE TABLE IF NOT EXISTS counter (visits BIGINT NOT NULL);"
                             "INSERT INTO counter SELECT 0 WHERE NOT EXISTS (SELECT 1 FROM counter)");
}

int main(int argc, char **argv)
{
    long port = argc > 2 ? strtol(argv[2], NULL, 10) : 8080;
    service_t service = {.limit_ms = argc > 3 ? strtol(argv[3], NULL, 10) : 500};
    if (argc < 2 || port < 0 || port > UINT16_MAX || service.limit_ms <= 0) {
        fprintf(stderr, "usage: http_service URL [PORT [LIMIT-MS]]\n");
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);

    pool_admin_t *admin = NULL;
    pool_status_t status = pool_open_url(argv[1], &service.pool);
    if (status == POOL_OK)
        status = pool_transact(service.pool, create_table, NULL);
    if (status == POOL_OK)
        status = pool_admin_start(NULL, &admin); /* `poolctl connections` shows the tags */
    if (status == POOL_OK)
        status = pool_async_new(&service.async);
    if (status != POOL_OK)
        fprintf(stderr, "http_service: %s\n", pool_errmsg());

    bool served = status == POOL_OK && serve(&service, (uint16_t)port);
    pool_async_free(service.async);
    pool_admin_stop(admin);
    pool_close(service.pool);
    return !served;
}
