/* A getter converts a value if nothing is lost, and otherwise fails the rows. */
#include "target.h"

static pool_rows_t echo(pool_conn_t conn, pool_value_t value)
{
    return one_row(conn, "SELECT ?", POOL_ARGS(value));
}

ON_EACH_TARGET(lossless_conversions_succeed)
{
    const struct {
        pool_value_t value;
        int64_t integer;
        const char *text;
    } cases[] = {
        {pool_int(-42), -42, "-42"},
        {pool_int(1LL << 53), 1LL << 53, "9007199254740992"},
        {pool_real(3.0), 3, "3"},
        {pool_text("17"), 17, "17"},
        {pool_text("-250.00"), -250, "-250.00"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        pool_rows_t rows = echo(conn, cases[i].value);
        cr_assert_eq(pool_rows_int(rows, 0), cases[i].integer);
        cr_assert_eq(pool_rows_real(rows, 0), (double)cases[i].integer);
        cr_assert_str_eq(pool_rows_text(rows, 0), cases[i].text);
        size_t size;
        cr_assert_arr_eq(pool_rows_blob(rows, 0, &size), cases[i].text, strlen(cases[i].text));
        cr_assert_eq(size, strlen(cases[i].text));
        cr_assert_eq(pool_rows_type(rows, 0), cases[i].value.type, "a getter changed the type");
        assert_ok(pool_rows_close(rows));
    }
}

ON_EACH_TARGET(fractions_convert_to_and_from_text)
{
    /* As doubles, since a 32-bit x86 computes and compares constants with more digits. */
    const double long_fraction = 0.30000000000000004, price = 19.99;
    pool_rows_t rows =
        one_row(conn, "SELECT ?, ?, ?", POOL_ARGS(pool_real(0.1), pool_real(long_fraction), pool_text("19.99")));
    const char *first = pool_rows_text(rows, 0), *second = pool_rows_text(rows, 1);
    cr_assert_str_eq(first, "0.1");
    cr_assert_str_eq(second, "0.30000000000000004");
    cr_assert_eq(pool_rows_real(rows, 2), price);
    assert_ok(pool_rows_close(rows));
}

ON_EACH_TARGET(a_lossy_integer_fails_the_rows)
{
    const pool_value_t cases[] = {pool_real(1.5),   pool_real(1e19),   pool_text("12abc"),
                                  pool_text("1.5"), pool_text(""),     pool_text("9223372036854775808"),
                                  pool_text("-"),   pool_blob("\1", 1)};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        pool_rows_t rows = echo(conn, cases[i]);
        cr_assert_eq(pool_rows_int(rows, 0), 0, "case %zu", i);
        assert_fails(pool_rows_close(rows), POOL_MISUSE, "column 0");
    }
}

ON_EACH_TARGET(a_lossy_double_fails_the_rows)
{
    const pool_value_t cases[] = {pool_int((1LL << 53) + 1), pool_int(INT64_MAX), pool_text("pi"), pool_text("1e999"),
                                  pool_text("12345678901234567890.12")};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        pool_rows_t rows = echo(conn, cases[i]);
        cr_assert_eq(pool_rows_real(rows, 0), 0.0, "case %zu", i);
        assert_fails(pool_rows_close(rows), POOL_MISUSE, "column 0");
    }
}

ON_EACH_TARGET(a_sum_reads_as_an_integer)
{
    create_thousand(conn);
    cr_assert_eq(query_int(conn, "SELECT sum(i) FROM thousand"), 499500);
}

ON_EACH_TARGET(a_column_out_of_range_fails_the_rows)
{
    const int columns[] = {-1, 1, INT32_MAX};
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++) {
        pool_rows_t rows = echo(conn, pool_int(5));
        cr_assert_eq(pool_rows_int(rows, columns[i]), 0);
        cr_assert_null(pool_rows_text(rows, columns[i]));
        cr_assert_null(pool_rows_name(rows, columns[i]));
        assert_fails(pool_rows_close(rows), POOL_MISUSE, "out of range");
    }
}

ON_EACH_TARGET(the_first_failure_is_the_one_reported)
{
    pool_rows_t rows = echo(conn, pool_real(0.5));
    pool_rows_int(rows, 0);
    pool_rows_int(rows, 9);
    assert_status(pool_exec(conn, "nonsense", POOL_NO_ARGS), POOL_SQL);
    assert_fails(pool_rows_close(rows), POOL_MISUSE, "column 0");
    assert_ok(pool_rows_close(echo(conn, pool_int(1))));
}
