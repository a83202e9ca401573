tests_mysql_suite_SOURCES += \
	tests/mysql/dead_test.c \
	tests/mysql/deadline_test.c \
	tests/mysql/dirty_test.c \
	tests/mysql/host_test.c \
	tests/mysql/login_test.c \
	tests/mysql/native_test.c \
	tests/mysql/primary_test.c \
	tests/mysql/tls_test.c
