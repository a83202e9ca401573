libpool_la_SOURCES += \
	admin/socket_dir.c admin/socket_dir.h

include admin/poolctl/local.mk
