if WITH_MYSQL
check_PROGRAMS += tests/cluster/suite
TESTS += tests/cluster/suite
tests_cluster_suite_SOURCES = \
	tests/cluster/galera_test.c \
	tests/cluster/helpers.c tests/cluster/helpers.h \
	tests/cluster/replication_test.c \
	tests/cluster/switchover_test.c \
	tests/support/bank.c tests/support/bank.h
tests_cluster_suite_CPPFLAGS = $(test_cppflags)
tests_cluster_suite_CFLAGS = $(test_cflags)
tests_cluster_suite_LDADD = $(test_ldadd)
tests_cluster_suite_LDFLAGS = $(test_ldflags)
endif
