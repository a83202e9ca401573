if WITH_MYSQL
check_PROGRAMS += tests/mysql/suite
TESTS += tests/mysql/suite
tests_mysql_suite_SOURCES = \
	tests/mysql/batch_test.c \
	tests/mysql/cache_test.c \
	tests/mysql/dialect_test.c \
	tests/mysql/fallback_test.c \
	tests/mysql/helpers.c tests/mysql/helpers.h \
	tests/mysql/mask_test.c \
	tests/mysql/mode_test.c \
	tests/mysql/result_test.c \
	tests/mysql/scan_test.c \
	tests/mysql/script_test.c \
	tests/mysql/stream_test.c \
	tests/mysql/transaction_test.c \
	tests/mysql/value_test.c \
	drivers/mysql/lexer.c drivers/mysql/mask.c drivers/mysql/scan.c
include tests/mysql/link.mk
tests_mysql_suite_CPPFLAGS = $(test_cppflags) -I$(top_srcdir)/drivers -I$(top_srcdir)/drivers/common $(MYSQL_CFLAGS)
tests_mysql_suite_CFLAGS = $(test_cflags)
tests_mysql_suite_LDADD = $(test_ldadd) $(MYSQL_LIBS)
tests_mysql_suite_LDFLAGS = $(test_ldflags)
endif
