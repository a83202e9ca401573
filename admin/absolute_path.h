/* Paths that still hold after the program changes its working directory. */
#ifndef LIBPOOL_ABSOLUTE_PATH_H
#define LIBPOOL_ABSOLUTE_PATH_H

#include "pool.h"

/* Links are not followed, since a deployment may point them elsewhere later. free() the result. */
pool_status_t path_absolute(const char *path, char **absolute);

#endif
