/* Taking over the terminal for top, and always giving it back. */
#include "terminal.h"

#include "base/clock.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

static bool on_screen;
static int signals = -1, keyboard = -1;
static struct termios saved;

static void take_over(void)
{
    keyboard = tcgetattr(STDIN_FILENO, &saved) == 0 ? STDIN_FILENO : -1;
    if (keyboard >= 0) {
        struct termios by_key = saved;
        by_key.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        by_key.c_cc[VMIN] = 1;
        tcsetattr(keyboard, TCSANOW, &by_key);
    }
    fputs("\033[?1049h\033[?25l", stdout); /* the alternate screen, without a cursor */
    on_screen = true;
}

void terminal_close(void)
{
    if (!on_screen)
        return;
    on_screen = false;
    fputs("\033[?25h\033[?1049l", stdout);
    fflush(stdout);
    if (keyboard >= 0)
        tcsetattr(keyboard, TCSANOW, &saved);
}

bool terminal_open(void)
{
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    const char *type = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || !type || strcmp(type, "dumb") == 0)
        return false;
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof handled / sizeof *handled; i++)
        sigaddset(&set, handled[i]);
    signals = signalfd(-1, &set, SFD_CLOEXEC);
    if (signals < 0)
        return false;
    sigprocmask(SIG_BLOCK, &set, NULL);
    atexit(terminal_close);
    take_over();
    return true;
}

screen_size_t terminal_size(void)
{
    if (!on_screen)
        return (screen_size_t){SIZE_MAX, SIZE_MAX};
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (screen_size_t){size.ws_col ? size.ws_col : 80, size.ws_row ? size.ws_row : 24};
}

void terminal_clear(void)
{
    if (on_screen)
        fputs("\033[H\033[J", stdout);
}

static wake_t handle_signal(void)
{
    struct signalfd_siginfo caught;
    if (read(signals, &caught, sizeof caught) != sizeof caught)
        return WAKE_QUIT;
    if (caught.ssi_signo == SIGTSTP) {
        terminal_close();
        raise(SIGSTOP);
        take_over();
    }
    return caught.ssi_signo == SIGTSTP || caught.ssi_signo == SIGWINCH ? WAKE_REDRAW : WAKE_QUIT;
}

wake_t terminal_wait(int64_t deadline, char *key)
{
    /* At least once, so that a key is seen even when frames run late. */
    do {
        struct pollfd interests[] = {{.fd = signals, .events = POLLIN}, {.fd = keyboard, .events = POLLIN}};
        poll(interests, 2, (int)(later(deadline - clock_now() + MILLISECOND - 1, 0) / MILLISECOND));
        if (interests[0].revents)
            return handle_signal();
        if (interests[1].revents)
            return read(keyboard, key, 1) != 1 || *key == 'q' || *key == 'Q' ? WAKE_QUIT : WAKE_KEY;
    } while (clock_now() < deadline);
    return WAKE_DUE;
}
