/* poolctl: inspects and steers the pools of running programs through their admin sockets. */
#include "command_line.h"
#include "text.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* Every pool on the host may be spoken to at once. */
static void allow_many_sockets(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int main(int argc, char **argv)
{
    /* Replies are UTF-8 whatever the user's locale is. */
    setlocale(LC_CTYPE, "C.UTF-8");
    cJSON_InitHooks(&(cJSON_Hooks){allocate, free});
    /* Output is fully buffered even on a terminal, so that top draws a frame in one write. */
    static char buffer[1 << 16];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    allow_many_sockets();

    arguments_t arguments;
    exit_status_t status;
    if (command_line_parse(&arguments, argc, argv, &status))
        status = arguments.command->run(&arguments);
    cJSON_Delete(arguments.request);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write the output: %s", strerror(errno));
        return EXIT_REFUSED;
    }
    return (int)status;
}
