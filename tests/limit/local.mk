check_PROGRAMS += tests/limit/suite
TESTS += tests/limit/suite
tests_limit_suite_SOURCES = tests/limit/file_test.c tests/limit/processes_test.c tests/lib/fixture.c tests/support/fake.c
tests_limit_suite_CPPFLAGS = $(test_cppflags)
tests_limit_suite_CFLAGS = $(test_cflags)
tests_limit_suite_LDADD = $(test_ldadd)
tests_limit_suite_LDFLAGS = $(test_ldflags)
EXTRA_tests_limit_suite_DEPENDENCIES = tests/fake.la
