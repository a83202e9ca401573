/* Loads libpool at run time, as a language binding does, and opens a pool: by_dlopen LIBRARY URL */
#include <dlfcn.h>
#include <pool.h>
#include <stdio.h>
#include <stdlib.h>

#define FIND(library, function) ((__typeof__(&(function)))find(library, #function))

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return function;
}

int main(int argc, char **argv)
{
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library) {
        fprintf(stderr, "%s\n", argc == 3 ? dlerror() : "usage: by_dlopen LIBRARY URL");
        return 1;
    }
    pool_t *pool;
    if (FIND(library, pool_open_url)(argv[2], &pool) != POOL_OK) {
        fprintf(stderr, "%s\n", FIND(library, pool_errmsg)());
        return 1;
    }
    FIND(library, pool_close)(pool);
    return dlclose(library) != 0;
}
