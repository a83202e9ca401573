lib_LTLIBRARIES = libpool.la
include_HEADERS = lib/pool.h lib/pool_driver.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = lib/libpool.pc
EXTRA_DIST += lib/libpool.sym

libpool_la_SOURCES = \
	lib/clock.h \
	lib/control.h

libpool_la_CPPFLAGS = $(AM_CPPFLAGS) $(CJSON_CFLAGS) -DDRIVER_DIR='"$(driverdir)"'
libpool_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition -fno-plt
libpool_la_LIBADD = $(CJSON_LIBS)
# nodelete: fork handlers and thread destructors must outlive a dlclose().
libpool_la_LDFLAGS = -version-info 0:0:0 -Wl,--version-script=$(srcdir)/lib/libpool.sym \
	-Wl,-z,nodelete -Wl,-Bsymbolic-functions
EXTRA_libpool_la_DEPENDENCIES = lib/libpool.sym
