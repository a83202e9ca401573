EXTRA_DIST += tests/model/bag.pml

if WITH_CRITERION
if WITH_SQLITE
check_PROGRAMS += tests/model/suite
TESTS += tests/model/suite
tests_model_suite_SOURCES = tests/model/interleavings.c
tests_model_suite_CPPFLAGS = $(test_cppflags)
tests_model_suite_CFLAGS = $(test_cflags)
tests_model_suite_LDADD = $(test_ldadd)
tests_model_suite_LDFLAGS = $(test_ldflags)
endif
endif
