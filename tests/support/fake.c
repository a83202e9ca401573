/* Reaches the fake driver's controls. */
#include "fake.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

fake_t *fake_load(void)
{
    void *plugin = dlopen(FAKE_DRIVER_DIR "/fake.so", RTLD_NOW);
    fake_t *fake = plugin ? dlsym(plugin, "fake") : NULL;
    if (!fake) {
        fprintf(stderr, "%s\n", dlerror());
        abort();
    }
    return fake;
}
