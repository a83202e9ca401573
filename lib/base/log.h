/* The program's logger. Lines are written under a pool's lock, and reach the logger after it. */
#ifndef LIBPOOL_LOG_H
#define LIBPOOL_LOG_H

#include "pool/pool_state.h"

#include <syslog.h>

PRINTF_LIKE(3, 4) void log_note(pool_t *pool, int priority, const char *format, ...);
/* Logs and frees them, with no lock held. */
void log_flush(log_line_t *lines);

#endif
