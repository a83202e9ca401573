/* Makes loans that each send one statement, for a relay to count their round trips. Usage: reset URL SQL LOANS */
#include "pooled.h"

int main(int argc, char **argv)
{
    if (argc != 4)
        die("usage: reset URL SQL LOANS");
    pool_t *pool = open_full(argv[1], 1);
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
        pool_conn_t conn = borrow(pool);
        check(pool_script(conn, argv[2]));
        check(pool_release(conn));
    }
    _exit(0);
}
