libpool_la_SOURCES += \
	admin/call.h \
	admin/client.c admin/client.h \
	admin/commands.c admin/commands.h \
	admin/config_file.c admin/config_file.h \
	admin/framing.c admin/framing.h \
	admin/inspect.c \
	admin/json_options.c admin/json_options.h \
	admin/json_read.c admin/json_read.h \
	admin/json_write.c admin/json_write.h \
	admin/path.c admin/path.h \
	admin/prometheus.c \
	admin/request.c admin/request.h \
	admin/server.c \
	admin/socket_dir.c admin/socket_dir.h \
	admin/socket_file.c admin/socket_file.h \
	admin/steering.c \
	admin/text.c admin/text.h

include admin/poolctl/local.mk
