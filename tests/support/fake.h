/* The controls of the fake driver, which exists to make driver calls fail or hang on cue.
 *
 * Its statements are single words: "id" gives a row with the session's number; "hang" runs until it
 * is stopped; "dirty", "ddl", "busy", "deadlock", "die" and "demote" act as they say. */
#ifndef TESTS_FAKE_H
#define TESTS_FAKE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define FAKE_DRIVER_DIR BUILD_DIR "/tests/.libs"

typedef enum {
    FAKE_TARGET,
    FAKE_SESSION,
    FAKE_CONNECT,
    FAKE_READY,
    FAKE_PING,
    FAKE_WRITABLE,
    FAKE_RESET,
    FAKE_BEGIN,
    FAKE_COMMIT,
    FAKE_ROLLBACK,
    FAKE_EXECUTE,
    FAKE_SCRIPT,
    FAKE_NEXT,
    FAKE_FINISH,
    FAKE_CANCEL,
    FAKE_RECOVER,
    FAKE_DISCONNECT,
    FAKE_SLOTS
} fake_slot_t;

typedef struct {
    atomic_int calls[FAKE_SLOTS];
    atomic_bool hold[FAKE_SLOTS]; /* calls wait until this is cleared or they are cut */
    atomic_bool fail[FAKE_SLOTS];
    atomic_int holding;     /* calls that wait now */
    atomic_bool deaf;       /* held calls ignore a cut, as a name lookup does */
    atomic_int silent_upto; /* connects up to this one are never answered */

    atomic_int fail_in;       /* the call that brings this to 0 fails, whatever its slot */
    atomic_bool keep_failing; /* and so do all after it */
    atomic_bool fired;

    atomic_int connected, peak, sessions, targets, results, abandoned, alive_checks;
    atomic_int hung_up_upto; /* alive() is false for sessions up to this one */
    atomic_int stale_upto;   /* only a round trip shows that these are dead */

    /* What the last call was given. Hosts whose name starts with "down" refuse. */
    char path[256], parameters[256], host[256], username[256], password[256], script[256];
    int port;
} fake_t;

/* The instance inside the plugin, which this loads. */
fake_t *fake_load(void);

/* What pool_native() gives. */
typedef struct {
    int id;
    atomic_int holders; /* for tests to count with */
    long plain;         /* and for a race detector to watch */
} fake_native_t;

#endif
