/* What the parts of the soak share. */
#ifndef TESTS_SOAK_H
#define TESTS_SOAK_H

#include "support/bank.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PICK(seed, list) ((list)[(size_t)rand_r(seed) % COUNT_OF(list)])

/* How long the soak waits for what must happen. */
enum { PATIENCE_MS = 30000 };

typedef struct {
    const char *dir, *url; /* of a server that scripts/server has started */
    const char *socket;    /* the admin socket */
    pool_t *pool, *onlookers;
    bank_t *bank;
    unsigned seed, connections;
    int64_t end_ms;
} soak_t;

int64_t now_ms(void);
/* Prints why the soak has failed, and exits. */
__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);
#define must(call) ((call) == POOL_OK ? (void)0 : fail("%s: %s", #call, pool_errmsg()))

/* Each of these runs until soak->end_ms, and prints what it did. */
void break_server(const soak_t *soak);
void *steer_pool(void *arg);

void stalls_start(void);
void stalls_stop(void);
/* For how many of these milliseconds some processor kept a thread waiting. */
int64_t stalls_between(int64_t from_ms, int64_t to_ms);
/* The share of the time since stalls_start(). */
int64_t stalls_percent(void);

/* Holds every borrow to its deadline. */
bank_runner_fn run_punctually;
void report_lateness(void);

/* An event loop on a thread of its own. It cancels jobs at random, and now and then frees its pool_async_t. */
void loop_start(unsigned seed);
void loop_stop(void);
/* Hands the transaction to that loop, and waits for its `done`. */
bank_runner_fn run_as_job;
void report_jobs(void);

typedef struct {
    long threads, descriptors, heap;
} footprint_t;

footprint_t footprint_now(void);
/* Fails unless the process gets back to `before`, but for `heap_margin` bytes. */
void footprint_await(footprint_t before, long heap_margin);

#endif
