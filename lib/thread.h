/* The library's own threads, and sleeping on the monotonic clock. */
#ifndef LIBPOOL_THREAD_H
#define LIBPOOL_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a joinable thread with every signal blocked. `name` has at most 15 bytes. Returns an errno value. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg);

/* Sleeps while `*word` is `seen`, but not past `deadline` (see clock.h). May return early. */
void futex_wait(atomic_uint *word, unsigned seen, int64_t deadline);
/* Wakes all who sleep on `word`. It is not read, so it may be gone already. */
void futex_wake(atomic_uint *word);

#endif
