libpool_la_SOURCES += \
	lib/limit/place_file.c lib/limit/place_file.h
