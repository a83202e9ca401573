/* pool_transact() runs work again only when none of it was committed. */
#include "target.h"

typedef struct {
    const char *script;   /* runs after the insert, if there is one */
    pool_status_t result; /* of the first `failures` runs */
    int failures;
    int runs;
} work_t;

static pool_status_t work(pool_conn_t conn, void *arg)
{
    work_t *it = arg;
    assert_ok(add_item(conn, ++it->runs));
    if (it->script)
        assert_ok(pool_script(conn, it->script));
    return it->runs <= it->failures ? it->result : POOL_OK;
}

ON_EACH_TARGET(transact_commits_or_rolls_back_and_releases)
{
    const pool_status_t final[] = {POOL_CANCELLED, POOL_CONSTRAINT, POOL_TIMEOUT, POOL_READ_ONLY, POOL_OK};
    for (size_t i = 0; i < sizeof final / sizeof *final; i++) {
        work_t it = {.result = final[i], .failures = 9};
        assert_status(pool_transact(target_pool, work, &it), final[i]);
        cr_assert_eq(it.runs, 1);
        cr_assert_eq(count_items(conn), final[i] == POOL_OK);
        cr_assert_eq(stats_of(target_pool).active, 1);
    }
    assert_status(pool_transact(target_pool, NULL, NULL), POOL_MISUSE);
}

ON_EACH_TARGET(transact_tries_again_as_often_as_allowed)
{
    assert_ok(pool_set(target_pool, "transaction_attempts", "3"));
    work_t hopeless = {.result = POOL_BUSY, .failures = 3}, lucky = {.result = POOL_BUSY, .failures = 2};
    assert_status(pool_transact(target_pool, work, &hopeless), POOL_BUSY);
    cr_assert_eq(hopeless.runs, 3);
    assert_ok(pool_transact(target_pool, work, &lucky));
    cr_assert_eq(query_int(conn, "SELECT sum(id) FROM item"), 3, "only the third run counts");
}

ON_EACH_TARGET(transact_never_repeats_what_was_committed)
{
    const char *committers[] = {"COMMIT", "COMMIT; BEGIN", dialect("END", "CREATE TABLE other (i INTEGER)")};
    for (size_t i = 0; i < sizeof committers / sizeof *committers; i++) {
        work_t it = {.script = committers[i], .result = POOL_BUSY, .failures = 1};
        assert_status(pool_transact(target_pool, work, &it), POOL_BUSY);
        cr_assert_eq(it.runs, 1, "ran again after %s", committers[i]);
        cr_assert_eq(count_items(conn), 1);
        run(conn, "DELETE FROM item");
    }
    work_t later = {.result = POOL_BUSY, .failures = 1};
    assert_ok(pool_transact(target_pool, work, &later));
}

enum { MOVERS = 4, MOVES = 25 };

/* Half of the threads lock the two rows in one order, and half in the other. */
static pool_status_t count_both(pool_conn_t conn, void *arg)
{
    const char *sql = "UPDATE item SET n = n + 1 WHERE id = ?";
    int64_t first = *(int64_t *)arg;
    pool_status_t status = pool_exec(conn, sql, POOL_ARGS(pool_int(first)));
    return status == POOL_OK ? pool_exec(conn, sql, POOL_ARGS(pool_int(3 - first))) : status;
}

static void *move(void *arg)
{
    for (int i = 0; i < MOVES; i++)
        assert_ok(pool_transact(target_pool, count_both, arg));
    return NULL;
}

ON_EACH_TARGET(transact_survives_threads_that_deadlock)
{
    run(conn, "INSERT INTO item (id) VALUES (1), (2)");
    assert_ok(pool_set(target_pool, "transaction_attempts", "50"));
    int64_t firsts[MOVERS] = {1, 2, 1, 2};
    pthread_t threads[MOVERS];
    for (int i = 0; i < MOVERS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, move, &firsts[i]), 0);
    for (int i = 0; i < MOVERS; i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(query_int(conn, "SELECT min(n) FROM item"), MOVERS * MOVES);
    cr_assert_eq(query_int(conn, "SELECT max(n) FROM item"), MOVERS * MOVES);
}
