/* Starts a mock, and reads its log. */
#include "mock.h"

#include "helpers.h"

#include <stdlib.h>

mock_t mock_start(const char *arguments)
{
    mock_t mock = {.log = write_file(unique_name(), "")};
    mock.lifeline =
        popen(format("exec python3 '" SOURCE_DIR "/tests/mysql/mock.py' %s >%s", arguments, mock.log), "we");
    cr_assert_not_null(mock.lifeline);
    wait_until(mock_count(&mock, " is the port") == 1);
    char line[64];
    FILE *log = fopen(mock.log, "re");
    cr_assert(log && fgets(line, sizeof line, log));
    fclose(log);
    mock.port = (uint16_t)strtol(line, NULL, 10);
    return mock;
}

void mock_stop(mock_t *mock)
{
    cr_assert_eq(pclose(mock->lifeline), 0);
}

int mock_count(const mock_t *mock, const char *text)
{
    FILE *log = fopen(mock->log, "re");
    cr_assert_not_null(log);
    int count = 0;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, log) > 0;)
        count += strstr(line, text) != NULL;
    free(line);
    fclose(log);
    return count;
}
