# Built with the tests, and run by scripts/soak.
check_PROGRAMS += tests/soak/soak
tests_soak_soak_SOURCES = \
	tests/soak/deadlines.c \
	tests/soak/faults.c \
	tests/soak/footprint.c \
	tests/soak/loop.c \
	tests/soak/main.c \
	tests/soak/soak.h \
	tests/soak/stalls.c \
	tests/soak/steering.c \
	tests/support/bank.c tests/support/bank.h
tests_soak_soak_CPPFLAGS = $(test_cppflags)
tests_soak_soak_CFLAGS = $(test_cflags)
tests_soak_soak_LDADD = libpool.la
tests_soak_soak_LDFLAGS = $(test_ldflags)
