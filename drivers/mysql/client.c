/* Logging in with either client library, in a way that another thread can cut short. */
#include "client.h"

#include "monotonic.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>

bool client_init(void)
{
    /* Both libraries start by ignoring SIGPIPE for the whole process. */
    struct sigaction before;
    sigaction(SIGPIPE, NULL, &before);
    bool started = mysql_library_init(0, NULL, NULL) == 0;
    sigaction(SIGPIPE, &before, NULL);
    return started;
}

/* The libraries turn seconds into milliseconds in an int. */
static unsigned timeout_seconds(const dial_t *dial)
{
    int64_t ms = dial->login->timeout_ms;
    return ms > INT_MAX - 1000 ? INT_MAX / 1000 : (unsigned)((ms + 999) / 1000);
}

static bool give_up(dial_t *dial, int why)
{
    if (!dial->system_error)
        dial->system_error = why;
    return false;
}

/* Returns how long the attempt may still take: 0 once it has to end. */
static int ms_left(dial_t *dial)
{
    int64_t left = dial->give_up_ms - monotonic_now() / MILLISECOND;
    if (left <= 0 || dial->wire->cut)
        give_up(dial, left <= 0 ? ETIMEDOUT : ECANCELED);
    return dial->system_error ? 0 : left > INT_MAX ? INT_MAX : (int)left;
}

static bool adopt(dial_t *dial, int socket)
{
    return wire_adopt(dial->wire, socket) || give_up(dial, errno);
}

/* Nobody can listen in on a Unix socket. */
static tls_mode_t tls_mode(const dial_t *dial)
{
    return dial->target->tls == TLS_PREFERRED && !dial->port ? TLS_DISABLED : dial->target->tls;
}

static bool set(const dial_t *dial, enum mysql_option option, const void *value)
{
    return !value || mysql_options(dial->mysql, option, value) == 0;
}

static bool set_own_options(const dial_t *dial);

/* The login is UTF-8, like the URL. The session's character set is chosen afterwards. */
static bool new_handle(dial_t *dial)
{
    char *const *parameters = dial->target->parameters;
    unsigned protocol = dial->port ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET, off = 0;
    unsigned seconds = timeout_seconds(dial);
    dial->mysql = mysql_init(NULL);
    bool made = dial->mysql && set(dial, MYSQL_OPT_PROTOCOL, &protocol) && set(dial, MYSQL_OPT_LOCAL_INFILE, &off) &&
                set(dial, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    if (made && dial->bounded)
        made = set(dial, MYSQL_OPT_READ_TIMEOUT, &seconds) && set(dial, MYSQL_OPT_WRITE_TIMEOUT, &seconds);
    if (made && tls_mode(dial) != TLS_DISABLED)
        made = set(dial, MYSQL_OPT_SSL_CA, parameters[PARAMETER_SSL_CA]) &&
               set(dial, MYSQL_OPT_SSL_CERT, parameters[PARAMETER_SSL_CERT]) &&
               set(dial, MYSQL_OPT_SSL_KEY, parameters[PARAMETER_SSL_KEY]);
    return (made && set_own_options(dial)) || give_up(dial, ENOMEM);
}

/* An empty password, unlike none, keeps the libraries from looking in the environment. */
#define LOGIN_ARGUMENTS(dial, host)                                                                         \
    (dial)->mysql, (host), (dial)->login->username, (dial)->login->password ? (dial)->login->password : "", \
        (dial)->database, (dial)->port, (dial)->target->parameters[PARAMETER_SOCKET],                       \
        CLIENT_FOUND_ROWS | CLIENT_MULTI_RESULTS

#ifdef MARIADB_BASE_VERSION

/* The library's hook takes no argument of ours. */
static _Thread_local dial_t *dialling;

static int wait_for_socket(my_socket socket, my_bool reading, int timeout_ms)
{
    (void)timeout_ms;
    /* Each time, since the library makes a new socket for each of a host's addresses. */
    adopt(dialling, socket);
    struct pollfd wanted = {.fd = socket, .events = reading ? POLLIN : POLLOUT};
    for (int left; (left = ms_left(dialling)) > 0;)
        if (poll(&wanted, 1, left) > 0)
            return 1;
    errno = ETIMEDOUT;
    return 0;
}

/* When a signal interrupts an encrypted write, the library waits for something to read, which never comes. */
static int wait_unless_interrupted(my_socket socket, my_bool reading, int timeout_ms)
{
    struct pollfd wanted = {.fd = socket, .events = reading ? POLLIN : POLLOUT};
    int ready = errno == EINTR ? 1 : poll(&wanted, 1, timeout_ms > 0 ? timeout_ms : -1);
    if (ready < 0 && errno == EINTR)
        ready = 1;
    if (ready >= 0)
        errno = ready ? 0 : ETIMEDOUT;
    return ready;
}

static bool set_own_options(const dial_t *dial)
{
    my_bool encrypt = tls_mode(dial) != TLS_DISABLED ? 1 : 0, verify = tls_mode(dial) == TLS_VERIFY_IDENTITY ? 1 : 0;
    unsigned seconds = timeout_seconds(dial);
    return set(dial, MYSQL_OPT_SSL_ENFORCE, &encrypt) && set(dial, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify) &&
           set(dial, MYSQL_OPT_CONNECT_TIMEOUT, &seconds) &&
           mysql_optionsv(dial->mysql, MARIADB_OPT_IO_WAIT, wait_for_socket) == 0;
}

static bool log_in(dial_t *dial)
{
    if (!new_handle(dial))
        return false;
    dialling = dial;
    bool connected = mysql_real_connect(LOGIN_ARGUMENTS(dial, dial->port ? dial->login->host : NULL));
    dialling = NULL;
    bool encrypted = connected && mysql_get_ssl_cipher(dial->mysql);
    mysql_optionsv(dial->mysql, MARIADB_OPT_IO_WAIT, encrypted ? wait_unless_interrupted : NULL);
    return connected;
}

/* The library leaves the closing packet unread: 0xfe, two bytes of warnings, two of status. */
void client_rows_ended(MYSQL *mysql)
{
    const unsigned char *packet = mysql->net.read_pos;
    unsigned more = mysql->server_status & SERVER_MORE_RESULTS_EXIST;
    if (packet[0] == 0xfe)
        mysql->server_status = packet[3] | (unsigned)packet[4] << 8 | more;
}

#else

static bool set_own_options(const dial_t *dial)
{
    static const unsigned modes[] = {
        [TLS_DISABLED] = SSL_MODE_DISABLED,
        [TLS_PREFERRED] = SSL_MODE_PREFERRED,
        [TLS_REQUIRED] = SSL_MODE_REQUIRED,
        [TLS_VERIFY_CA] = SSL_MODE_VERIFY_CA,
        [TLS_VERIFY_IDENTITY] = SSL_MODE_VERIFY_IDENTITY,
    };
    unsigned signals_to_survive = UINT_MAX;
    bool on = true;
    return set(dial, MYSQL_OPT_SSL_MODE, &modes[tls_mode(dial)]) && set(dial, MYSQL_OPT_GET_SERVER_PUBLIC_KEY, &on) &&
           set(dial, MYSQL_OPT_RETRY_COUNT, &signals_to_survive);
}

/* The library shows its socket only once that is connected, and never says what it waits for:
 * hence the short naps. */
static bool log_in_at(dial_t *dial, const char *host, const char *local_address)
{
    if (!new_handle(dial) || !set(dial, MYSQL_OPT_BIND, local_address))
        return give_up(dial, ENOMEM);
    struct pollfd wanted = {.fd = -1, .events = POLLIN};
    enum net_async_status status;
    for (int nap_ms = 0; (status = mysql_real_connect_nonblocking(LOGIN_ARGUMENTS(dial, host))) == NET_ASYNC_NOT_READY;
         nap_ms += nap_ms < 10) {
        if (wanted.fd < 0 && dial->mysql->net.buff)
            adopt(dial, wanted.fd = dial->mysql->net.fd);
        if (ms_left(dial) == 0) {
            if (wanted.fd < 0)
                return false;
            /* The library frees a login that is under way only when it sees it fail. */
            shutdown(wanted.fd, SHUT_RDWR);
        }
        poll(&wanted, 1, nap_ms);
    }
    return status == NET_ASYNC_COMPLETE;
}

/* Without blocking, the library tries only a host's first address. */
static bool log_in(dial_t *dial)
{
    const char *host = dial->port ? dial->login->host : NULL;
    struct addrinfo *addresses;
    if (!host || getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses) != 0)
        return log_in_at(dial, host, NULL);
    bool connected = false;
    for (const struct addrinfo *at = addresses; at; at = at->ai_next) {
        char number[NI_MAXHOST];
        /* A certificate is checked against the name. A local address then picks at least the family. */
        if (dial->target->tls == TLS_VERIFY_IDENTITY ||
            getnameinfo(at->ai_addr, at->ai_addrlen, number, sizeof number, NULL, 0, NI_NUMERICHOST) != 0)
            connected = log_in_at(dial, host, at->ai_family == AF_INET6 ? "::" : "0.0.0.0");
        else
            connected = log_in_at(dial, number, NULL);
        if (connected || !at->ai_next || dial->system_error || mysql_errno(dial->mysql) != CR_CONN_HOST_ERROR)
            break;
        mysql_close(dial->mysql);
    }
    freeaddrinfo(addresses);
    return connected;
}

void client_rows_ended(MYSQL *mysql)
{
    (void)mysql;
}

#endif

bool client_connect(dial_t *dial)
{
    dial->give_up_ms = monotonic_now() / MILLISECOND + dial->login->timeout_ms + 1;
    return log_in(dial) && !dial->system_error && adopt(dial, dial->mysql->net.fd);
}
