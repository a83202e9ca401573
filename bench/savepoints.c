/* The limit for a group commit, with the arguments of race.h: one thread puts THREADS savepoints in each commit. */
#include "plain_sqlite.h"

static plain_t plain;
static statement_t savepoint, release;
static long group_size;

static long commit_group(void)
{
    static unsigned seed = 1;
    bool succeeded = run(plain.begin);
    for (long i = 0; i < group_size && succeeded; i++)
        succeeded = run(savepoint) && plain_read_and_update(&plain, any_row(&seed)) && run(release);
    if (!succeeded || !run(plain.commit))
        die(sqlite3_errmsg(plain.db));
    return group_size;
}

int main(int argc, char **argv)
{
    if (argc != 6)
        die("usage: savepoints write URL SAVEPOINTS CONNECTIONS SECONDS");
    plain = open_plain(argv[2]);
    savepoint = prepare(plain.db, "SAVEPOINT member");
    release = prepare(plain.db, "RELEASE member");
    group_size = strtol(argv[3], NULL, 10);
    print_rate(commit_group, argv[5]);
    return 0;
}
