# `make check` runs each example, and compares what it prints with NAME.expected.
example_outputs = \
	examples/adopt_mysql.expected \
	examples/export.expected \
	examples/first_query.expected \
	examples/from_cxx.expected \
	examples/transaction.expected

TEST_EXTENSIONS = .expected
EXPECTED_LOG_COMPILER = $(srcdir)/examples/check
TESTS += $(example_outputs)
EXTRA_DIST += examples/check $(example_outputs)

check_PROGRAMS += examples/export examples/first_query examples/from_cxx examples/transaction

examples_export_LDADD = libpool.la
examples_export_LDFLAGS = -no-install

examples_first_query_LDADD = libpool.la
examples_first_query_LDFLAGS = -no-install

examples_transaction_LDADD = libpool.la
examples_transaction_LDFLAGS = -no-install

# The sanitizers of CFLAGS too, since a library built with one needs a program built with it.
examples_from_cxx_SOURCES = examples/from_cxx.cc
examples_from_cxx_CXXFLAGS = -std=c++11 -Wall -Wextra -Wpedantic $(STRICT_CFLAGS) $(filter -fsanitize=%,$(CFLAGS))
examples_from_cxx_LDADD = libpool.la
examples_from_cxx_LDFLAGS = -no-install

if WITH_MYSQL
check_PROGRAMS += examples/adopt_mysql
examples_adopt_mysql_CPPFLAGS = $(AM_CPPFLAGS) $(MYSQL_CFLAGS)
examples_adopt_mysql_LDADD = libpool.la $(MYSQL_LIBS)
examples_adopt_mysql_LDFLAGS = -no-install
endif

noinst_PROGRAMS += examples/bank
examples_bank_LDADD = libpool.la
examples_bank_LDFLAGS = -no-install
