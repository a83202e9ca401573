if WITH_SQLITE
check_PROGRAMS += tests/group/suite
TESTS += tests/group/suite

tests_group_suite_SOURCES = \
	tests/group/crash.c \
	tests/group/disk.c tests/group/disk.h \
	tests/group/durability.c \
	tests/group/member.c tests/group/member.h \
	tests/group/mix.c \
	tests/group/sharing.c \
	tests/group/steering.c \
	tests/sqlite/common.c tests/sqlite/common.h
tests_group_suite_CPPFLAGS = $(test_cppflags) $(SQLITE_CFLAGS)
tests_group_suite_CFLAGS = $(test_cflags)
tests_group_suite_LDADD = $(test_ldadd) $(SQLITE_LIBS)
tests_group_suite_LDFLAGS = $(test_ldflags)
endif
