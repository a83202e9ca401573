libpool_la_SOURCES += \
	lib/request/async.c \
	lib/request/attempt.c lib/request/attempt.h \
	lib/request/group.c lib/request/group.h \
	lib/request/runners.c lib/request/runners.h \
	lib/request/task.c lib/request/task.h \
	lib/request/terms.c lib/request/terms.h
