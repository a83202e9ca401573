libpool_la_SOURCES += \
	lib/sql/execute.c \
	lib/sql/native.c \
	lib/sql/rows.c \
	lib/sql/statement.c lib/sql/statement.h \
	lib/sql/transaction.c \
	lib/sql/value.c lib/sql/value.h
