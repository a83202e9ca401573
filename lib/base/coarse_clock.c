/* Finds the quickest way to the coarse clock. */
#include "base/coarse_clock.h"

#include <dlfcn.h>

int (*coarse_clock_function)(clockid_t clock, struct timespec *now) = clock_gettime;

/* Two reads of the clock are half of a borrow and return, and the C library's wrapper is a third of
 * each. vdso(7) documents this symbol. */
#if defined __x86_64__ && defined __LP64__
__attribute__((constructor)) static void bypass_wrapper(void)
{
    void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *function = vdso ? dlsym(vdso, "__vdso_clock_gettime") : NULL;
    if (function)
        *(void **)&coarse_clock_function = function;
}
#endif
