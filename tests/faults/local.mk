if WITH_CRITERION
check_PROGRAMS += tests/faults/suite
TESTS += tests/faults/suite
tests_faults_suite_SOURCES = \
	tests/faults/inject.c tests/faults/inject.h \
	tests/faults/requests.c \
	tests/faults/stages.c tests/faults/stages.h \
	tests/faults/sweep.c
tests_faults_suite_CPPFLAGS = $(test_cppflags)
tests_faults_suite_CFLAGS = $(test_cflags)
tests_faults_suite_LDADD = $(test_ldadd)
tests_faults_suite_LDFLAGS = $(test_ldflags)
endif
