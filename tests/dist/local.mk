# The manual, the driver kit, and compatibility with earlier releases.
shell_tests = tests/dist/drift.sh tests/dist/examples.sh tests/dist/frozen.sh tests/dist/manual.sh
TESTS += $(shell_tests)
AM_TESTS_ENVIRONMENT += export CC='$(CC)' EXAMPLE_CFLAGS='$(CFLAGS) $(SQLITE_CFLAGS)' EXAMPLE_LDFLAGS='$(LDFLAGS)';
EXTRA_DIST += $(shell_tests) examples/driver/Makefile tests/dist/by_dlopen.c tests/dist/common.sh tests/dist/frozen

# Without -rpath, libtool would make an archive of a module that is not installed.
kit_ldflags = -module -avoid-version -shared -rpath /nowhere
frozen_headers = $(top_srcdir)/tests/dist/frozen

check_LTLIBRARIES += tests/dist/counter.la tests/dist/frozen01.la tests/dist/frozen02.la
tests_dist_counter_la_SOURCES = examples/driver/counter.c
tests_dist_counter_la_LDFLAGS = $(kit_ldflags)
tests_dist_frozen01_la_SOURCES = examples/driver/counter.c
tests_dist_frozen01_la_CPPFLAGS = -I$(frozen_headers)/0.1
tests_dist_frozen01_la_LDFLAGS = $(kit_ldflags)
tests_dist_frozen02_la_SOURCES = examples/driver/counter.c
tests_dist_frozen02_la_CPPFLAGS = -I$(frozen_headers)/0.2
tests_dist_frozen02_la_LDFLAGS = $(kit_ldflags)

check_PROGRAMS += tests/dist/frozen01_program tests/dist/frozen02_program tests/dist/names
tests_dist_frozen01_program_SOURCES = tests/dist/program.c
tests_dist_frozen01_program_CPPFLAGS = -I$(frozen_headers)/0.1
tests_dist_frozen01_program_LDADD = libpool.la
tests_dist_frozen01_program_LDFLAGS = $(test_ldflags)
tests_dist_frozen02_program_SOURCES = tests/dist/program.c
tests_dist_frozen02_program_CPPFLAGS = -I$(frozen_headers)/0.2
tests_dist_frozen02_program_LDADD = libpool.la
tests_dist_frozen02_program_LDFLAGS = $(test_ldflags)
tests_dist_names_CPPFLAGS = $(AM_CPPFLAGS) $(CJSON_CFLAGS)
tests_dist_names_LDADD = libpool.la $(CJSON_LIBS)
tests_dist_names_LDFLAGS = $(test_ldflags)

if WITH_CRITERION
check_LTLIBRARIES += tests/dist/variant.la
tests_dist_variant_la_SOURCES = tests/dist/variant.c tests/dist/kit.h
tests_dist_variant_la_LDFLAGS = $(kit_ldflags)

check_PROGRAMS += tests/dist/suite
TESTS += tests/dist/suite
tests_dist_suite_SOURCES = tests/dist/counter_test.c tests/dist/loader_test.c tests/dist/old_driver_test.c
tests_dist_suite_CPPFLAGS = $(test_cppflags)
tests_dist_suite_CFLAGS = $(test_cflags)
tests_dist_suite_LDADD = $(test_ldadd)
tests_dist_suite_LDFLAGS = $(test_ldflags)
endif
