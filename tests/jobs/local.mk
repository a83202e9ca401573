check_PROGRAMS += tests/jobs/suite tests/jobs/exiter
TESTS += tests/jobs/suite

tests_jobs_suite_SOURCES = \
	tests/jobs/cancel_test.c \
	tests/jobs/database_test.c \
	tests/jobs/dispatch_test.c \
	tests/jobs/lifetime_test.c \
	tests/jobs/loop.c tests/jobs/loop.h \
	tests/jobs/threads_test.c \
	tests/jobs/waiting_test.c \
	tests/lib/fixture.c tests/support/fake.c
tests_jobs_suite_CPPFLAGS = $(test_cppflags)
tests_jobs_suite_CFLAGS = $(test_cflags)
tests_jobs_suite_LDADD = $(test_ldadd)
tests_jobs_suite_LDFLAGS = $(test_ldflags)
EXTRA_tests_jobs_suite_DEPENDENCIES = tests/fake.la tests/jobs/exiter$(EXEEXT)

tests_jobs_exiter_LDADD = libpool.la
tests_jobs_exiter_LDFLAGS = $(test_ldflags)
