check_PROGRAMS += tests/sql/suite
TESTS += tests/sql/suite

tests_sql_suite_SOURCES = \
	tests/sql/cache.c \
	tests/sql/deadlines.c \
	tests/sql/errors.c \
	tests/sql/getters.c \
	tests/sql/rows.c \
	tests/sql/statements.c \
	tests/sql/streams.c \
	tests/sql/target.c tests/sql/target.h \
	tests/sql/transact.c \
	tests/sql/transactions.c \
	tests/sql/values.c
tests_sql_suite_CPPFLAGS = $(test_cppflags)
tests_sql_suite_CFLAGS = $(test_cflags)
tests_sql_suite_LDADD = $(test_ldadd)
tests_sql_suite_LDFLAGS = $(test_ldflags)

if WITH_SQLITE
tests_sql_suite_CPPFLAGS += -DWITH_SQLITE
endif
