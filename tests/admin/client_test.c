/* Clients of the socket, well behaved or not. */
#include "helpers.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

ADMIN_SUITE(client);

#define DRAIN "{'command':'suspend','drain':'100s'}"

static bool is_dropped(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) == 1;
}

static void assert_tool_works(const char *tool)
{
    pool_t *pool = shop("shop");
    const char *requests = write_file("requests", "{\n  \"command\": \"resize\",\n  \"maximum_pool_size\": 3\n}\n"
                                                  "{\"command\":\"resume\"}");
    cr_assert_str_eq(output_of(format("%s%s <%s", tool, start_admin(), requests)),
                     json("{'ok':true,'result':{'maximum_pool_size':3,'minimum_idle':3}}\n"
                          "{'ok':true,'result':{'state':'running'}}\n"));
    cr_assert_str_eq(option_of(pool, "maximum_pool_size"), "3");
}

Test(client, socat_will_do)
{
    need_program("socat");
    assert_tool_works("socat -t 20 - UNIX-CONNECT:");
}

Test(client, netcat_will_do)
{
    need_program("nc.openbsd");
    assert_tool_works("nc.openbsd -N -U ");
}

Test(client, a_request_may_come_byte_by_byte_and_needs_no_line_end)
{
    int fd = dial(start_admin());
    for (const char *at = json("{'command':'list','id':'}'}"); *at; at++) {
        say(fd, format("%c", *at));
        pause_ms(1);
    }
    assert_contains(hear(fd), json("'ok':true,'id':'}'"));
}

Test(client, pipelined_requests_are_answered_in_order_after_the_sender_has_finished)
{
    int fd = dial(start_admin());
    const char *requests = "";
    for (int id = 0; id < 300; id++)
        requests =
            format("%s{\"command\":\"%s\",\"id\":%d}%s", requests, id % 7 ? "list" : "x", id, id % 2 ? "\r\n" : "");
    say(fd, format("%s{\"command\":", requests));
    shutdown(fd, SHUT_WR);
    for (int id = 0; id < 300; id++)
        cr_assert_eq(number_of(parse_reply(hear(fd)), "id"), id);
    assert_error(hear(fd), "bad_request", "incomplete");
    cr_assert_null(hear(fd));
}

Test(client, requests_are_run_although_their_sender_has_gone)
{
    pool_t *pool = shop("shop");
    pool_conn_t lent = borrow(pool);
    int fd = dial(start_admin());
    say(fd, json(DRAIN "{'command':'soft_evict'}{'command':'resume'}"));
    close(fd);
    wait_until(is_suspended());
    assert_ok(pool_release(lent));
    wait_until(!is_suspended() && stats_of(pool).closed == 2);
}

Test(client, each_bad_request_gets_one_error_and_the_connection_goes_on)
{
    const char *deep = memset(format("%100000s\n", ""), '[', 100000);
    const char *cases[][3] = {
        {"GET / HTTP/1.0\r\n\r\n", "bad_request", "one JSON object"},
        {"\xFF\xFE\x01\n", "bad_request", "one JSON object"},
        {"[1,2]\n", "bad_request", "one JSON object"},
        {"{command: list}\n", "bad_request", "not valid JSON"},
        {"{\"command\":\"li\n", "bad_request", "incomplete"},
        {deep, "too_large", "32 levels"},
        {format("{\"command\":\"list\",\"id\":\"%4000000s\"}\n", ""), "too_large", "64 KiB"},
    };
    int fd = dial(start_admin());
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        say(fd, cases[i][0]);
        assert_error(hear(fd), cases[i][1], cases[i][2]);
        assert_answers(fd);
    }
    static const char with_nuls[] = "{\"command\":\"list\0x\"}{\"command\":\0\"list\"}";
    cr_assert_eq(write(fd, with_nuls, sizeof with_nuls - 1), sizeof with_nuls - 1);
    assert_error(hear(fd), "bad_request", "not valid JSON");
    assert_error(hear(fd), "bad_request", "not valid JSON");
}

/* Asks until the server takes no more, and gives the number of requests. */
static size_t flood(int fd)
{
    const char *request = json("{'command':'help'}");
    size_t sent = 0;
    while (sent < 100000 && poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 200) == 1)
        sent += send(fd, request, strlen(request), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
    return sent;
}

Test(client, one_that_never_reads_is_not_buffered_for_delays_nobody_and_is_dropped)
{
    const char *path = start_admin();
    int deaf = dial(path), idle = dial(path);
    cr_assert_lt(flood(deaf), 100000);
    assert_serves(path);
    cr_assert_not(is_dropped(deaf));
    wait_until(is_dropped(deaf));
    assert_answers(idle);
}

Test(client, past_64_the_longest_idle_is_dropped_and_never_one_in_a_command)
{
    pool_conn_t lent = borrow(shop("shop"));
    const char *path = start_admin();
    int draining = dial(path), regular = dial(path), idle[100];
    say(draining, json(DRAIN));
    wait_until(is_suspended());
    for (int i = 0; i < 100; i++) {
        idle[i] = dial(path);
        assert_answers(idle[i]);
        say(idle[i], "{\"command\":");
        assert_answers(regular);
    }
    for (int i = 0; i < 100; i++)
        cr_assert_eq(is_dropped(idle[i]), i < 100 + 2 - 64, "client %d", i);
    assert_ok(pool_release(lent));
    result_in(hear(draining));
}

static int suspensions(void)
{
    int count = 0;
    const cJSON *event;
    cJSON_ArrayForEach (event, member(ask(json("{'command':'events'}")), "events"))
        count += strcmp(text_of(event, "kind"), "suspend") == 0 ? (int)number_of(event, "count") : 0;
    return count;
}

Test(client, a_newcomer_is_told_when_all_64_are_in_a_command)
{
    pool_conn_t lent = borrow(shop("shop"));
    const char *path = start_admin();
    int draining[64];
    for (int i = 0; i < 64; i++)
        say(draining[i] = dial(path), json("{'command':'suspend','drain':'100s','for':'%dh'}", i + 1));
    wait_until(suspensions() == 64);
    assert_error(hear(dial(path)), "overloaded", "64");
    assert_ok(pool_release(lent));
    for (int i = 0; i < 64; i++)
        result_in(hear(draining[i]));
    assert_serves(path);
}

Test(client, the_stop_waits_for_no_client_and_undoes_a_drain)
{
    pool_conn_t lent = borrow(shop("shop"));
    const char *path = start_admin();
    int draining = dial(path), idle = dial(path);
    flood(dial(path));
    say(draining, json(DRAIN "{'command':'suspend'}"));
    wait_until(is_suspended());
    int64_t start = now_ms();
    stop_admin();
    cr_assert_lt(now_ms() - start, 5000);
    assert_error(hear(draining), "cancelled", "");
    cr_assert_null(hear(draining));
    cr_assert_null(hear(idle));
    cr_assert_not(is_suspended());
    assert_ok(pool_release(lent));
}
