/* Code that was written for MYSQL * takes its connections from a pool. Usage: adopt_mysql URL
 *
 * Link the same client library as the driver does. */
#include <mysql.h>
#include <pool.h>
#include <stdio.h>

/* The existing code, unchanged. It leaves a variable behind in its session. */
static int count_visit(MYSQL *mysql)
{
    MYSQL_RES *result = NULL;
    if (mysql_query(mysql, "SET @visits = COALESCE(@visits, 0) + 1") == 0 && mysql_query(mysql, "SELECT @visits") == 0)
        result = mysql_store_result(mysql);
    if (!result) {
        fprintf(stderr, "adopt_mysql: %s\n", mysql_error(mysql));
        return 1;
    }
    printf("visit %s of this session\n", mysql_fetch_row(result)[0]);
    mysql_free_result(result);
    return 0;
}

static int complain(void)
{
    fprintf(stderr, "adopt_mysql: %s\n", pool_errmsg());
    return 1;
}

static int handle_request(pool_t *pool)
{
    pool_conn_t conn;
    if (pool_acquire(pool, &conn) != POOL_OK) /* was mysql_init() and mysql_real_connect() */
        return complain();
    MYSQL *mysql = pool_native(conn);
    int failed = mysql ? count_visit(mysql) : complain();
    pool_release(conn); /* was mysql_close(); the next borrower finds a fresh session too */
    return failed;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: adopt_mysql mysql://USER:PASSWORD@HOST/DATABASE\n", stderr);
        return 2;
    }
    pool_t *pool;
    if (pool_open_url(argv[1], &pool) != POOL_OK)
        return complain();
    int failed = 0;
    for (int request = 0; request < 2 && !failed; request++)
        failed = handle_request(pool);
    pool_close(pool);
    return failed;
}
