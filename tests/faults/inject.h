/* Makes allocations and thread creations fail in libpool, its drivers and cJSON. */
#ifndef TESTS_INJECT_H
#define TESTS_INJECT_H

#include <stdbool.h>
#include <stdint.h>

/* Once, before any pool is open. */
void inject_install(const char *driver);
/* The same for one more library, by its file name. */
void inject_into(const char *name);

/* Lets `spared` requests through. The next one fails, and so do all for `outage_ms` after it. */
void inject_start(int64_t spared, int64_t outage_ms);
bool inject_has_struck(void);
/* While paused, requests succeed and are not counted. */
void inject_pause(bool paused);
void inject_stop(void);

#endif
