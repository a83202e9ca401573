/* Taking over the terminal for top, and always giving it back. */
#ifndef POOLCTL_TERMINAL_H
#define POOLCTL_TERMINAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t width, height;
} screen_size_t;

typedef enum { WAKE_DUE, WAKE_REDRAW, WAKE_KEY, WAKE_QUIT } wake_t;

/* False if the output is no terminal that can be redrawn; it then stays plain, and has no edges. */
bool terminal_open(void);
screen_size_t terminal_size(void);
void terminal_clear(void);
/* With WAKE_KEY, `*key` is the key that was pressed. */
wake_t terminal_wait(int64_t deadline, char *key);
void terminal_close(void);

#endif
