// libpool from C++11: destructors release, and failures become exceptions. Usage: from_cxx [URL]
#include <pool.h>

#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

namespace
{

void check(pool_status_t status)
{
    if (status != POOL_OK)
        throw std::runtime_error(std::string(pool_status_name(status)) + ": " + pool_errmsg());
}

using Pool = std::unique_ptr<pool_t, decltype(&pool_close)>;

Pool open(const char *url)
{
    pool_t *pool = nullptr;
    check(pool_open_url(url, &pool));
    return {pool, pool_close};
}

// Its end also closes open rows and rolls back an open transaction.
class Loan
{
  public:
    explicit Loan(const Pool &pool)
    {
        check(pool_acquire(pool.get(), &conn));
    }
    ~Loan()
    {
        pool_conn_cleanup(&conn);
    }
    Loan(const Loan &) = delete;
    Loan &operator=(const Loan &) = delete;

    operator pool_conn_t() const
    {
        return conn;
    }

  private:
    pool_conn_t conn = POOL_CONN_INIT;
};

void list_words(const Pool &pool)
{
    const Loan conn(pool);
    check(pool_exec(conn, "CREATE TEMPORARY TABLE word (spelling TEXT, bytes INTEGER)", POOL_NO_ARGS));
    check(pool_begin(conn));
    for (const std::string word : {"pond", "lagoon", "bay"})
        check(pool_exec(conn, "INSERT INTO word VALUES (?, ?)",
                        POOL_ARGS(pool_text_n(word.data(), word.size()), pool_int(static_cast<int64_t>(word.size())))));
    check(pool_commit(conn));

    pool_rows_t rows;
    check(pool_query(conn, "SELECT spelling, bytes FROM word ORDER BY bytes", POOL_NO_ARGS, &rows));
    while (pool_rows_next(rows))
        std::cout << pool_rows_text(rows, 0) << ' ' << pool_rows_int(rows, 1) << '\n';
    check(pool_rows_close(rows));
}

} // namespace

int main(int argc, char **argv)
{
    try {
        list_words(open(argc > 1 ? argv[1] : "sqlite::memory:"));
    } catch (const std::exception &error) {
        std::cerr << "from_cxx: " << error.what() << '\n';
        return 1;
    }
}
