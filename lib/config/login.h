/* What a driver needs to reach one host. */
#ifndef LIBPOOL_LOGIN_H
#define LIBPOOL_LOGIN_H

#include "config/active_settings.h"

typedef struct {
    pool_login_t login;
    char from_file[LONGEST_PASSWORD + 2]; /* the caller wipes it with login_wipe() */
} login_t;

/* Reads password_file, if one is set. The rest points into `settings`. */
pool_status_t login_prepare(login_t *login, const settings_t *settings, pool_error_t *error);
void login_choose_host(login_t *login, const settings_t *settings, size_t host_index);
void login_wipe(login_t *login);

#endif
