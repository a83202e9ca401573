/* What a driver needs to reach one host. */
#ifndef LIBPOOL_LOGIN_H
#define LIBPOOL_LOGIN_H

#include "config/active_settings.h"

enum { LONGEST_TOKEN = 16384 };

typedef struct {
    pool_login_t login;
    char secret[LONGEST_TOKEN + 1]; /* from password_file or the hook; the caller wipes it with login_wipe() */
} login_t;

/* Calls the password hook or reads password_file, so never under a lock. The rest points into `settings`. */
pool_status_t login_prepare(login_t *login, const settings_t *settings, size_t host_index, pool_error_t *error);
void login_wipe(login_t *login);

#endif
