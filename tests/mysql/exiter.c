/* A program that exits while its pool is at work: exiter URL SEED [WORD...]
 *
 * openssl   it has used OpenSSL before it opens the pool
 * busy      threads run statements until one fails
 * brief     threads that run one statement and end come and go
 * stuck     a thread is in a statement that does not end
 * thread    another thread than the first calls exit()
 * handler   an exit handler that runs after the driver's runs a statement, and closes the pool
 * login     that handler also tries a new connection, and prints the status
 * in_vain   it does not wait long for that
 * early     that handler runs before the driver's instead
 * last      a handler that runs after OpenSSL's tries a statement, prints the status, and closes the pool
 * wait      it prints "ready", and exits only at the end of its input */
#include <dlfcn.h>
#include <pool.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pool_t *pool;
static char **words;

static bool wanted(const char *word)
{
    for (char **at = words; *at; at++)
        if (strcmp(*at, word) == 0)
            return true;
    return false;
}

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "exiter: %s: %s\n", what, pool_errmsg());
        _exit(1);
    }
}

static pool_status_t stream(const char *sql, int64_t patience_ms)
{
    pool_conn_t conn;
    pool_rows_t rows;
    pool_status_t status = pool_acquire_within(pool, patience_ms, &conn);
    if (status != POOL_OK)
        return status;
    status = pool_stream(conn, sql, POOL_NO_ARGS, &rows);
    if (status == POOL_OK) {
        while (pool_rows_next(rows))
            continue;
        status = pool_rows_close(rows);
    }
    pool_release(conn);
    return status;
}

static void *repeat(void *sql)
{
    while (stream(sql, 20000) == POOL_OK)
        continue;
    return NULL;
}

static void *call_exit(void *unused)
{
    (void)unused;
    exit(0);
}

static void spawn(void *(*function)(void *), const char *argument)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, function, (void *)argument) == 0, "pthread_create");
    pthread_detach(thread);
}

static void *once_and_pass_on(void *sql)
{
    if (stream(sql, 20000) == POOL_OK)
        spawn(once_and_pass_on, sql);
    return NULL;
}

static void use_and_close(void)
{
    require(stream("SELECT 1", 20000) == POOL_OK, "a statement in an exit handler");
    if (wanted("login") && pool_soft_evict(pool) == POOL_OK)
        puts(pool_status_name(stream("SELECT 2", wanted("in_vain") ? 300 : 20000)));
    pool_close(pool);
}

/* Lingering gives the other threads time to trip over whatever has been freed. */
static void run_last(void)
{
    if (wanted("last")) {
        puts(pool_status_name(stream("SELECT 1", 200)));
        pool_close(pool);
    }
    usleep(10000);
}

static void use_openssl(void)
{
    void *library = dlopen("libssl.so.3", RTLD_NOW);
    require(library != NULL, "libssl.so.3");
    int (*init)(uint64_t, const void *);
    *(void **)&init = dlsym(library, "OPENSSL_init_ssl");
    require(init && init(0, NULL) == 1, "OPENSSL_init_ssl");
}

int main(int argc, char **argv)
{
    require(argc >= 3, "too few arguments");
    words = argv + 3;
    atexit(run_last);
    if (wanted("openssl"))
        use_openssl();
    if (wanted("handler") && !wanted("early"))
        atexit(use_and_close);

    pool_config_t *config = pool_config_new();
    require(config && pool_config_set(config, "url", argv[1]) == POOL_OK &&
                pool_config_set(config, "maximum_pool_size", "20") == POOL_OK &&
                pool_config_set(config, "login_timeout", "60s") == POOL_OK && pool_open(config, &pool) == POOL_OK,
            "pool_open");
    pool_config_free(config);
    if (wanted("early"))
        atexit(use_and_close);
    require(stream("SELECT 1", 20000) == POOL_OK, "the first statement");
    for (int i = 0; i < 4 && wanted("busy"); i++)
        spawn(repeat, "SELECT REPEAT('x', 20000) UNION ALL SELECT 'y'");
    for (int i = 0; i < 4 && wanted("brief"); i++)
        spawn(once_and_pass_on, "SELECT 1");
    if (wanted("stuck"))
        spawn(repeat, "SELECT SLEEP(60), 'exiter'");
    if (wanted("wait")) {
        puts("ready");
        fflush(stdout);
        while (getchar() != EOF)
            continue;
        pool_soft_evict(pool);
    }

    unsigned seed = (unsigned)strtoul(argv[2], NULL, 10);
    usleep(seed % 4 == 0 ? 0 : (unsigned)rand_r(&seed) % 60000);
    if (wanted("thread")) {
        spawn(call_exit, NULL);
        pause();
    }
    return 0;
}
