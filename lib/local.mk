lib_LTLIBRARIES = libpool.la
include_HEADERS = lib/pool.h lib/pool_driver.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = lib/libpool.pc
EXTRA_DIST += lib/libpool.sym

libpool_la_SOURCES = \
	lib/bag.c lib/bag.h \
	lib/borrow.c \
	lib/call.c lib/call.h \
	lib/clock.h \
	lib/config.c \
	lib/connections.c \
	lib/connector.c lib/connector.h \
	lib/control.h \
	lib/core.c lib/core.h \
	lib/cursor.c lib/cursor.h \
	lib/endpoint.c lib/endpoint.h \
	lib/entry.c lib/entry.h \
	lib/error.c lib/error.h \
	lib/events.c lib/events.h \
	lib/housekeeper.c lib/housekeeper.h \
	lib/latch.c lib/latch.h \
	lib/loader.c lib/loader.h \
	lib/loan.h \
	lib/log.c lib/log.h \
	lib/login.c lib/login.h \
	lib/native.c \
	lib/options.c lib/options.h \
	lib/parse.c lib/parse.h \
	lib/pool.c \
	lib/process.c lib/process.h \
	lib/queue.c lib/queue.h \
	lib/reconfigure.c \
	lib/registry.c lib/registry.h \
	lib/release.c \
	lib/rows.c \
	lib/session.c lib/session.h \
	lib/settings.c lib/settings.h \
	lib/sql.c \
	lib/statement.c lib/statement.h \
	lib/stats.c lib/stats.h \
	lib/steer.c lib/steer.h \
	lib/stop.c lib/stop.h \
	lib/switchover.c \
	lib/thread.c lib/thread.h \
	lib/tick.c lib/tick.h \
	lib/timing.c lib/timing.h \
	lib/transaction.c \
	lib/url.c lib/url.h \
	lib/value.c lib/value.h \
	lib/watchdog.c lib/watchdog.h \
	lib/worker.c lib/worker.h

libpool_la_CPPFLAGS = $(AM_CPPFLAGS) $(CJSON_CFLAGS) -DDRIVER_DIR='"$(driverdir)"'
libpool_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition -fno-plt
libpool_la_LIBADD = $(CJSON_LIBS)
# nodelete: fork handlers and thread destructors must outlive a dlclose().
libpool_la_LDFLAGS = -version-info 1:0:1 -Wl,--version-script=$(srcdir)/lib/libpool.sym \
	-Wl,-z,nodelete -Wl,-Bsymbolic-functions
EXTRA_libpool_la_DEPENDENCIES = lib/libpool.sym
