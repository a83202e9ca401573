/* Points the libraries' imports at functions that can fail. Unlike replacing malloc() for the whole
 * process, this spares the test and the client libraries, and leaves a sanitizer's allocator in place. */
#include "inject.h"

#include "support/support.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the plan */
static struct plan {
    bool armed, struck;
    int64_t spared, outage_ms, struck_at;
} plan;

void inject_start(int64_t spared, int64_t outage_ms)
{
    pthread_mutex_lock(&lock);
    plan = (struct plan){.armed = true, .spared = spared, .outage_ms = outage_ms};
    pthread_mutex_unlock(&lock);
}

void inject_pause(bool paused)
{
    pthread_mutex_lock(&lock);
    plan.armed = !paused;
    pthread_mutex_unlock(&lock);
}

void inject_stop(void)
{
    inject_pause(true);
}

bool inject_has_struck(void)
{
    pthread_mutex_lock(&lock);
    bool struck = plan.struck;
    pthread_mutex_unlock(&lock);
    return struck;
}

static bool fails(void)
{
    pthread_mutex_lock(&lock);
    bool failing = plan.armed && (plan.struck ? now_ms() - plan.struck_at < plan.outage_ms : plan.spared-- == 0);
    if (failing && !plan.struck) {
        plan.struck = true;
        plan.struck_at = now_ms();
    }
    pthread_mutex_unlock(&lock);
    if (failing)
        errno = ENOMEM;
    return failing;
}

static void *frail_malloc(size_t size)
{
    return fails() ? NULL : malloc(size);
}

static void *frail_calloc(size_t count, size_t size)
{
    return fails() ? NULL : calloc(count, size);
}

static void *frail_realloc(void *old, size_t size)
{
    return fails() ? NULL : realloc(old, size);
}

static void *frail_aligned_alloc(size_t alignment, size_t size)
{
    return fails() ? NULL : aligned_alloc(alignment, size);
}

static char *frail_strdup(const char *text)
{
    return fails() ? NULL : strdup(text);
}

static char *frail_strndup(const char *text, size_t most)
{
    return fails() ? NULL : strndup(text, most);
}

__attribute__((format(printf, 2, 3))) static int frail_asprintf(char **text, const char *pattern, ...)
{
    va_list args;
    va_start(args, pattern);
    int size = fails() ? -1 : vasprintf(text, pattern, args);
    va_end(args);
    return size;
}

static FILE *frail_fopen(const char *path, const char *mode)
{
    return fails() ? NULL : fopen(path, mode);
}

static FILE *frail_open_memstream(char **text, size_t *size)
{
    return fails() ? NULL : open_memstream(text, size);
}

static int frail_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *arg)
{
    return fails() ? EAGAIN : pthread_create(thread, attributes, run, arg);
}

typedef void function_t(void);

static function_t *replacement_for(const char *name)
{
#define REPLACE(function)             \
    if (strcmp(name, #function) == 0) \
    return (function_t *)frail_##function
    REPLACE(malloc);
    REPLACE(calloc);
    REPLACE(realloc);
    REPLACE(aligned_alloc);
    REPLACE(strdup);
    REPLACE(strndup);
    REPLACE(asprintf);
    REPLACE(fopen);
    REPLACE(open_memstream);
    REPLACE(pthread_create);
    return NULL;
}

static uintptr_t dynamic_value(const struct link_map *library, long tag)
{
    for (const ElfW(Dyn) *item = library->l_ld; item->d_tag != DT_NULL; item++)
        if (item->d_tag == tag)
            return item->d_un.d_val;
    return 0;
}

/* On some processors the loader has added the base to the dynamic section's addresses already. */
static void *address_in(const struct link_map *library, uintptr_t address)
{
    return (void *)(address < library->l_addr ? library->l_addr + address : address); /* NOLINT(*-int-to-ptr) */
}

static int redirect_table(const struct link_map *library, long table_tag, long size_tag)
{
    const Elf64_Sym *symbols = address_in(library, dynamic_value(library, DT_SYMTAB));
    const char *names = address_in(library, dynamic_value(library, DT_STRTAB));
    const Elf64_Rela *table = address_in(library, dynamic_value(library, table_tag));
    int count = 0;
    for (size_t i = 0; i < dynamic_value(library, size_tag) / sizeof *table; i++) {
        function_t *replacement = replacement_for(names + symbols[ELF64_R_SYM(table[i].r_info)].st_name);
        if (!replacement)
            continue;
        function_t **slot = address_in(library, table[i].r_offset);
        char *page = (char *)slot - (uintptr_t)slot % (uintptr_t)getpagesize();
        cr_assert_eq(mprotect(page, 1, PROT_READ | PROT_WRITE), 0);
        *slot = replacement;
        count++;
    }
    return count;
}

void inject_into(const char *name)
{
    void *handle = dlopen(name, RTLD_NOW | RTLD_NODELETE);
    cr_assert_not_null(handle, "%s", dlerror());
    struct link_map *library;
    cr_assert_eq(dlinfo(handle, RTLD_DI_LINKMAP, &library), 0);
    cr_assert_gt(redirect_table(library, DT_RELA, DT_RELASZ) + redirect_table(library, DT_JMPREL, DT_PLTRELSZ), 0);
    dlclose(handle);
}

void inject_install(const char *driver)
{
    const char *plugin = format(BUILD_DIR "/drivers/.libs/%s.so", driver);
    if (access(plugin, F_OK) != 0)
        cr_skip_test("the %s driver was not built", driver);
    if (sizeof(void *) != sizeof(Elf64_Addr))
        cr_skip_test("faults are injected only into 64-bit libraries");
    inject_into(plugin);
    inject_into("libpool.so.0");
    inject_into("libcjson.so.1");
}
