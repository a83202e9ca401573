/* The library's own threads, and sleeping on the monotonic clock. */
#ifndef LIBPOOL_THREAD_H
#define LIBPOOL_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Initial-exec variables cost one load, not a call. glibc keeps a little room for them in libraries
 * that are loaded with dlopen(), so all of ours together must stay near a hundred bytes. */
#ifdef __GLIBC__
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL _Thread_local
#endif

/* Starts a joinable thread with every signal blocked. `name` has at most 15 bytes. Returns an errno value. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg);

/* The last of a set of threads to end, if it has yet to be joined. Each joins the one that ended before it, so
 * joining the last waits for them all. */
typedef struct {
    pthread_t thread;
    bool exists;
} ended_thread_t;

/* Under the set's lock: the caller is the last now. Returns the one before, to be joined without that lock. */
ended_thread_t thread_note_end(ended_thread_t *last);
void thread_join_ended(ended_thread_t ended);

/* Sleeps while `*word` is `seen`, but not past `deadline` (see clock.h). May return early. */
void futex_wait(atomic_uint *word, unsigned seen, int64_t deadline);
/* Wakes all who sleep on `word`. It is not read, so it may be gone already. */
void futex_wake(atomic_uint *word);
/* Spares the kernel a search for further sleepers, which takes the longer the more threads sleep on any futex. */
void futex_wake_one(atomic_uint *word);
void sleep_until(int64_t deadline);
/* False on a single processor, where a spin only holds up the thread that it waits for. */
bool thread_may_spin(void);
/* Like futex_wait(), but keeps the processor. */
void spin_while(const atomic_uint *word, unsigned seen, int64_t deadline);

/* For jitter only: a number below `bound`. */
uint32_t random_below(uint32_t bound);

#endif
