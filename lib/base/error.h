/* Failures: as values, and as the calling thread's last one. */
#ifndef LIBPOOL_ERROR_H
#define LIBPOOL_ERROR_H

#include "pool_driver.h"

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

enum { ERROR_MESSAGE_SIZE = 1024 };

struct libpool_error {
    pool_status_t status;
    int code;
    char sqlstate[6];
    char message[ERROR_MESSAGE_SIZE];
};

/* Each returns the failure's status. */

/* Fills `error`, whose own message may be among the arguments. */
PRINTF_LIKE(5, 6)
pool_status_t error_fill(pool_error_t *error, pool_status_t status, const char *sqlstate, int code, const char *format,
                         ...);
pool_status_t error_no_memory(pool_error_t *error);
/* Makes `error` the thread's last failure. */
pool_status_t error_raise(const pool_error_t *error);
/* Sets the thread's last failure. pool_errmsg() may be among the arguments. */
PRINTF_LIKE(2, 3) __attribute__((cold)) pool_status_t fail(pool_status_t status, const char *format, ...);
pool_status_t fail_no_memory(void);
/* POOL_SYSTEM, with the text of `number`, an errno value, after the message. */
PRINTF_LIKE(2, 3) pool_status_t fail_system(int number, const char *format, ...);

/* Copies the thread's last failure. */
void error_last(pool_error_t *error);

/* A failure to report again later. It is small, and zero while there is none. */
typedef struct {
    pool_status_t status;
    pool_error_t *details;
} kept_error_t;

void error_keep(kept_error_t *kept, const pool_error_t *error); /* the first one stays */
pool_status_t error_replay(const kept_error_t *kept);           /* makes it the thread's last failure */
void error_forget(kept_error_t *kept);

#endif
