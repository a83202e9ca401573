check_PROGRAMS += tests/poolctl/suite
TESTS += tests/poolctl/suite
tests_poolctl_suite_SOURCES = tests/poolctl/poolctl_test.c
tests_poolctl_suite_CPPFLAGS = $(test_cppflags)
tests_poolctl_suite_CFLAGS = $(test_cflags)
tests_poolctl_suite_LDADD = $(test_ldadd)
tests_poolctl_suite_LDFLAGS = $(test_ldflags)
