/* What the hot paths must not do. This program stands in front of a few C library functions, so it
 * is apart from the other tests. */
#include "lib/fixture.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

CORE_SUITE(costs);

static _Thread_local long locks, allocations;
static atomic_long wall_clock_shift;

/* A sanitizer's runtime calls these before it is ready to check anything. */
#define STAND_IN __attribute__((no_sanitize("address", "undefined")))
#define REAL(name)                 \
    static __typeof__(name) *real; \
    if (!real)                     \
    *(void **)&real = dlsym(RTLD_NEXT, #name)

STAND_IN int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    REAL(pthread_mutex_lock);
    locks++;
    return real(mutex);
}

STAND_IN int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    REAL(pthread_mutex_trylock);
    locks++;
    return real(mutex);
}

STAND_IN void *malloc(size_t size)
{
    REAL(malloc);
    allocations++;
    return real(size);
}

STAND_IN void *calloc(size_t nmemb, size_t size)
{
    REAL(calloc);
    allocations++;
    return real(nmemb, size);
}

/* LeakSanitizer passes over the dynamic linker's memory only if the linker called its malloc() directly. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
const char *__lsan_default_suppressions(void)
{
    return "leak:_dl_map_object_deps";
}

STAND_IN int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    REAL(clock_gettime);
    int result = real(clock_id, tp);
    if (clock_id == CLOCK_REALTIME)
        tp->tv_sec += wall_clock_shift;
    return result;
}

/* Reading the clock is a system call only on machines whose clock the vDSO cannot read. */
static bool forbid_system_calls(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

/* Two loans at a time, so that the scan is taken as well as the hint. */
static bool borrow_twice(void)
{
    pool_conn_t first, second;
    return pool_acquire(pool, &first) == POOL_OK && pool_acquire(pool, &second) == POOL_OK &&
           pool_release(second) == POOL_OK && pool_release(first) == POOL_OK;
}

Test(costs, an_uncontended_loan_takes_no_lock_allocation_or_system_call)
{
    open_fake("maximum_pool_size", "2", "alive_bypass_window", "1h");
    pid_t child = safe_fork();
    if (child == 0) {
        bool worked = borrow_twice();
        locks = 0;
        worked = worked && pool_stats(pool, &(pool_stats_t){0}, sizeof(pool_stats_t)) == POOL_OK;
        worked = worked && locks > 0 && forbid_system_calls(); /* so the pool's lock is one that is counted */
        locks = allocations = 0;
        for (int i = 0; i < 1000000 && worked; i++)
            worked = borrow_twice();
        syscall(SYS_exit_group, (worked ? 0 : 1) + (locks ? 2 : 0) + (allocations ? 4 : 0));
    }
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert(WIFEXITED(status), "it made a system call");
    cr_assert_eq(WEXITSTATUS(status), 0, "%d: 1 is a failure, 2 a lock, 4 an allocation", WEXITSTATUS(status));
}

static void read_one_row(void)
{
    pool_conn_t conn;
    pool_rows_t rows;
    if (pool_acquire(pool, &conn) || pool_query(conn, "SELECT ? + 1", POOL_ARGS(pool_int(1)), &rows) ||
        !pool_rows_next(rows) || pool_rows_int(rows, 0) != 2 || pool_rows_close(rows) || pool_release(conn))
        cr_assert_fail("%s", pool_errmsg());
}

Test(costs, a_cached_statement_allocates_nothing)
{
    open_sqlite("maximum_pool_size", "1", "alive_bypass_window", "1h");
    read_one_row();
    cr_assert_gt(allocations, 0);
    allocations = 0;
    for (int i = 0; i < 1000; i++)
        read_one_row();
    cr_assert_eq(allocations, 0, "%ld", allocations);
}

/* The kernel's wall clock stays as it is, so a deadline taken from this one would be a day out. */
Test(costs, a_wait_ignores_the_wall_clock)
{
    open_fake("maximum_pool_size", "1");
    POOL_AUTO pool_conn_t held = borrow(pool);
    assert_ok(pool_set_query_timeout(held, 80));
    for (int days = -1; days <= 1; days += 2) {
        wall_clock_shift = days * 86400L;
        pool_conn_t conn;
        int64_t start = now_ms();
        assert_status(pool_acquire_within(pool, 80, &conn), POOL_TIMEOUT);
        assert_ended_at(now_ms() - start, 80);
    }
    int64_t start = now_ms();
    assert_status(pool_exec(held, "hang", POOL_NO_ARGS), POOL_TIMEOUT);
    assert_ended_at(now_ms() - start, 80);
}
