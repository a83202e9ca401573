libpool_la_SOURCES += \
	lib/usage/counts.h \
	lib/usage/digest.c lib/usage/digest.h \
	lib/usage/ledger.c lib/usage/ledger.h \
	lib/usage/table.c lib/usage/table.h \
	lib/usage/tally.c lib/usage/tally.h \
	lib/usage/trace.c lib/usage/trace.h \
	lib/usage/usage.c lib/usage/usage.h \
	lib/usage/usage_state.h
