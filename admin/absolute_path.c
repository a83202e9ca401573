/* Paths that still hold after the program changes its working directory. */
#include "absolute_path.h"

#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pool_status_t path_absolute(const char *path, char **absolute)
{
    *absolute = NULL;
    if (*path == '/') {
        *absolute = strdup(path);
    } else {
        char *here = getcwd(NULL, 0);
        if (!here)
            return fail_system(errno, "cannot find the working directory, for %s", path);
        if (asprintf(absolute, "%s/%s", strcmp(here, "/") == 0 ? "" : here, path) < 0)
            *absolute = NULL;
        free(here);
    }
    return *absolute ? POOL_OK : fail_no_memory();
}
