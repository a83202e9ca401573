/* What the core's tests share. */
#include "fixture.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

fake_t *fake;
pool_t *pool;

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char log_text[1 << 18];

static void capture(void *arg, int priority, const char *name, const char *message)
{
    (void)arg;
    pthread_mutex_lock(&log_lock);
    size_t used = strlen(log_text);
    snprintf(log_text + used, sizeof log_text - used, "<%d> %s: %s\n", priority, name, message);
    pthread_mutex_unlock(&log_lock);
}

int logged(const char *part)
{
    int count = 0;
    pthread_mutex_lock(&log_lock);
    for (const char *at = log_text; (at = strstr(at, part)); at++)
        count++;
    pthread_mutex_unlock(&log_lock);
    return count;
}

void fixture_start(void)
{
    fake = fake_load();
    pool_set_log(capture, NULL);
}

void close_pool(void)
{
    pool_close(pool);
    pool = NULL;
}

/* Criterion only warns of a failed assertion here, but it does fail a run that crashes. */
void fixture_finish(void)
{
    for (int slot = 0; slot < FAKE_SLOTS; slot++)
        fake->hold[slot] = false;
    close_pool();
    for (int64_t end = now_ms() + PATIENCE_MS; fake->sessions || fake->targets || fake->results; pause_ms(1)) {
        if (now_ms() < end)
            continue;
        fprintf(stderr, "%s left %d sessions and %d targets\n", criterion_current_test->name, fake->sessions,
                fake->targets);
        abort();
    }
}

const char *sqlite_url(void)
{
    if (access(BUILD_DIR "/drivers/.libs/sqlite.so", R_OK) != 0)
        cr_skip_test("the SQLite driver was not built");
    return format("sqlite:%s/test.db?driver_dir=%s", scratch_dir(), BUILD_DIR "/drivers/.libs");
}

int64_t session_id(void)
{
    pool_conn_t conn = borrow(pool);
    int64_t id = query_int(conn, "id");
    assert_ok(pool_release(conn));
    return id;
}

static const char *keep(char *text)
{
    cr_assert_not_null(text);
    const char *kept = format("%s", text);
    free(text);
    return kept;
}

const char *option(const char *name)
{
    char *value;
    assert_ok(pool_get(pool, name, &value));
    return keep(value);
}

const char *admin(const char *request)
{
    return keep(pool_admin_execute(request));
}

int64_t metric(const char *name)
{
    const char *key = format("\"%s\":", name);
    const char *found = strstr(admin("{\"command\":\"metrics\"}"), key);
    cr_assert_not_null(found, "no metric %s", name);
    return strtoll(found + strlen(key), NULL, 10);
}

int thread_count(void)
{
    DIR *tasks = opendir("/proc/self/task");
    cr_assert_not_null(tasks);
    int count = 0;
    for (struct dirent *task; (task = readdir(tasks));)
        count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static void *run_task(void *arg)
{
    task_t *task = arg;
    task->status = task->run(task->arg);
    snprintf(task->message, sizeof task->message, "%s", pool_errmsg());
    task->done = true;
    return NULL;
}

void task_start(task_t *task, pool_status_t (*run)(void *arg), void *arg)
{
    *task = (task_t){.run = run, .arg = arg};
    cr_assert_eq(pthread_create(&task->thread, NULL, run_task, task), 0);
}

pool_status_t task_join(task_t *task)
{
    pthread_join(task->thread, NULL);
    return task->status;
}

void tasks_run(int count, pool_status_t (*run)(void *arg), void *arg)
{
    task_t tasks[count];
    for (int i = 0; i < count; i++)
        task_start(&tasks[i], run, arg);
    for (int i = 0; i < count; i++)
        task_join(&tasks[i]);
    for (int i = 0; i < count; i++)
        cr_assert_eq(tasks[i].status, POOL_OK, "%s: %s", pool_status_name(tasks[i].status), tasks[i].message);
}
