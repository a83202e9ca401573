/* What the process holds of the system. */
#include "soak.h"

#include <dirent.h>
#include <malloc.h>
#include <unistd.h>

static long entries_in(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        fail("cannot read %s", path);
    long count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

footprint_t footprint_now(void)
{
    footprint_t now = {.threads = entries_in("/proc/self/task"), .descriptors = entries_in("/proc/self/fd") - 1};
    struct mallinfo2 heap = mallinfo2();
    now.heap = (long)(heap.uordblks + heap.hblkhd);
    return now;
}

void footprint_await(footprint_t before, long heap_margin)
{
    for (int64_t end = now_ms() + PATIENCE_MS;; usleep(10000)) {
        footprint_t now = footprint_now();
        if (now.threads == before.threads && now.descriptors == before.descriptors &&
            now.heap - before.heap <= heap_margin)
            return;
        if (now_ms() > end)
            fail("%ld threads, %ld descriptors and %ld bytes were left behind", now.threads - before.threads,
                 now.descriptors - before.descriptors, now.heap - before.heap);
    }
}
