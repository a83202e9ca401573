libpool_la_SOURCES += \
	lib/sql/batch.c \
	lib/sql/execute.c lib/sql/execute.h \
	lib/sql/native.c \
	lib/sql/nesting.c lib/sql/nesting.h \
	lib/sql/rows.c \
	lib/sql/statement.c lib/sql/statement.h \
	lib/sql/transaction.c lib/sql/transaction.h \
	lib/sql/value.c lib/sql/value.h
