/* What the driver does during exit().
 *
 * The program's own exit handlers may still use their pools, and may run before or after the
 * driver's. So the driver's handler only stops logins, and where the client library allows it only
 * for a moment. Other calls are refused from the last possible point: when OpenSSL starts to free
 * itself, or else when the libraries' destructors run. */
#include "guard.h"

#include "client.h"
#include "monotonic.h"
#include "openssl.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* A thread whose socket is cut leaves at once, unless it is in a name lookup or lacks a processor. */
#define LONGEST_WAIT (2 * SECOND)
/* Ample time for the exit handlers of OpenSSL and the client library. */
#define CLEANUP_TIME (100 * MILLISECOND)

typedef enum { UNUSED, OUTSIDE, IN_CALL, IN_LOGIN, BEING_CUT } place_t;

/* Guards are reused and never freed. The list therefore needs no lock, which a fork or a signal
 * handler that exits could find held. */
struct guard {
    guard_t *next;
    _Atomic(place_t) place;
    _Atomic(pid_t) process; /* a forked child must leave its parent's sockets alone */
    wire_t *wire;
};

/* Every access is sequentially consistent. A thread writes its place and then reads these, and the
 * exiting thread does the reverse, so at least one of the two sees the other. */
static _Atomic(guard_t *) guards;
static atomic_bool closed, closed_to_logins;
static atomic_int_least64_t cleanup_ends; /* an estimate; 0 until the process exits */

static _Thread_local bool has_seen_cleanup;

guard_t *guard_new(wire_t *wire)
{
    guard_t *guard = guards;
    while (guard &&
           !(guard->place == UNUSED && atomic_compare_exchange_strong(&guard->place, &(place_t){UNUSED}, OUTSIDE)))
        guard = guard->next;
    if (!guard) {
        guard = calloc(1, sizeof *guard);
        if (!guard)
            return NULL;
        guard->place = OUTSIDE;
        while (!atomic_compare_exchange_weak(&guards, &guard->next, guard))
            continue;
    }
    guard->process = getpid();
    guard->wire = wire;
    return guard;
}

void guard_free(guard_t *guard)
{
    guard->wire = NULL;
    guard->place = UNUSED;
}

static void nap_until(int64_t time)
{
    for (int64_t now; (now = monotonic_now()) < time;)
        poll(NULL, 0, (int)((time - now) / MILLISECOND) + 1);
}

void guard_leave(guard_t *guard)
{
    /* The wire must outlive a cut that is under way. */
    for (place_t place;
         (place = guard->place) == BEING_CUT || !atomic_compare_exchange_strong(&guard->place, &place, OUTSIDE);)
        sched_yield();
    /* A thread whose call fails may well end, and OpenSSL's destructor for that thread would then
     * race with the cleanup. */
    if (closed && !has_seen_cleanup) {
        has_seen_cleanup = true;
        while (cleanup_ends > monotonic_now())
            nap_until(cleanup_ends);
    }
}

static bool enter(guard_t *guard, place_t place)
{
    guard->place = place;
    if (!closed)
        return true;
    guard_leave(guard);
    return false;
}

bool guard_enter(guard_t *guard)
{
    return enter(guard, IN_CALL);
}

bool guard_enter_login(guard_t *guard)
{
    while (enter(guard, IN_LOGIN)) {
        bool paused = cleanup_ends > monotonic_now();
        if (!paused && !closed_to_logins)
            return true;
        guard_leave(guard);
        if (!paused)
            break;
        nap_until(cleanup_ends);
    }
    return false;
}

/* Cuts every session in a login, or in any call. Returns whether there was one. */
static bool cut_all(bool only_logins)
{
    bool found = false;
    pid_t process = getpid();
    for (guard_t *guard = guards; guard; guard = guard->next) {
        place_t place = guard->place;
        if (guard->process != process || !(place == IN_LOGIN || (place == IN_CALL && !only_logins)))
            continue;
        found = true;
        if (atomic_compare_exchange_strong(&guard->place, &place, BEING_CUT)) {
            wire_cut(guard->wire);
            guard->place = place;
        }
    }
    return found;
}

static void drive_out(bool only_logins)
{
    static _Thread_local int64_t waited;
    int64_t start = monotonic_now(), give_up = start + LONGEST_WAIT - waited;
    cleanup_ends = give_up + CLEANUP_TIME;
    while (cut_all(only_logins) && monotonic_now() < give_up)
        poll(NULL, 0, 1);
    int64_t end = monotonic_now();
    waited += end - start;
    cleanup_ends = end + CLEANUP_TIME;
}

/* OpenSSL begins to refuse work just before it calls close_guards(), which a login does not survive. */
static void stop_logins(void)
{
    closed_to_logins = !CLIENT_LOGINS_SURVIVE_EXIT;
    drive_out(true);
}

__attribute__((destructor)) static void close_guards(void)
{
    has_seen_cleanup = true;
    cleanup_ends = monotonic_now() + CLEANUP_TIME;
    closed = true;
    drive_out(false);
}

bool guard_init(void)
{
    openssl_before_cleanup(close_guards);
    return atexit(stop_logins) == 0;
}
