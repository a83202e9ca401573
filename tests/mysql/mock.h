/* Runs mock.py, which plays a proxy or a server on a loopback port. */
#ifndef TESTS_MYSQL_MOCK_H
#define TESTS_MYSQL_MOCK_H

#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *lifeline; /* the mock ends when this is closed */
    const char *log;
    uint16_t port;
} mock_t;

/* `arguments` are split by the shell. */
mock_t mock_start(const char *arguments);
void mock_stop(mock_t *mock);
/* How many lines of the mock's log have `text` in them. */
int mock_count(const mock_t *mock, const char *text);

#endif
