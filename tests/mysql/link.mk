tests_mysql_suite_SOURCES += \
	tests/mysql/cancel_test.c \
	tests/mysql/dead_test.c \
	tests/mysql/deadline_test.c \
	tests/mysql/dirty_test.c \
	tests/mysql/exit_test.c \
	tests/mysql/host_test.c \
	tests/mysql/login_test.c \
	tests/mysql/mock.c tests/mysql/mock.h \
	tests/mysql/native_test.c \
	tests/mysql/position_test.c \
	tests/mysql/primary_test.c \
	tests/mysql/slots.c tests/mysql/slots.h \
	tests/mysql/tls_test.c \
	drivers/mysql/gtid.c
EXTRA_tests_mysql_suite_DEPENDENCIES = tests/mysql/exiter$(EXEEXT)
EXTRA_DIST += tests/mysql/mock.py

check_PROGRAMS += tests/mysql/exiter
tests_mysql_exiter_LDADD = libpool.la
tests_mysql_exiter_LDFLAGS = $(test_ldflags)
