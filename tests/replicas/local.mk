if WITH_MYSQL
check_PROGRAMS += tests/replicas/suite
TESTS += tests/replicas/suite
tests_replicas_suite_SOURCES = \
	tests/replicas/cluster.c tests/replicas/cluster.h \
	tests/replicas/helpers.c tests/replicas/helpers.h \
	tests/replicas/replication_test.c \
	tests/replicas/routing_test.c \
	tests/replicas/samples_test.c lib/replicas/samples.c \
	tests/replicas/stand_ins.c tests/replicas/stand_ins.h \
	tests/replicas/steering_test.c \
	tests/replicas/url_test.c
tests_replicas_suite_CPPFLAGS = $(test_cppflags)
tests_replicas_suite_CFLAGS = $(test_cflags)
tests_replicas_suite_LDADD = $(test_ldadd)
tests_replicas_suite_LDFLAGS = $(test_ldflags)
endif
