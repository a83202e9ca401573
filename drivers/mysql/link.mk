drivers_mysql_la_SOURCES += \
	drivers/mysql/server.h \
	drivers/mysql/cancel.c \
	drivers/mysql/client.c drivers/mysql/client.h \
	drivers/mysql/connect.c \
	drivers/mysql/driver.c \
	drivers/mysql/gtid.c drivers/mysql/gtid.h \
	drivers/mysql/guard.c drivers/mysql/guard.h \
	drivers/mysql/openssl.c drivers/mysql/openssl.h \
	drivers/mysql/position.c \
	drivers/mysql/target.c drivers/mysql/target.h \
	drivers/mysql/wire.c drivers/mysql/wire.h
