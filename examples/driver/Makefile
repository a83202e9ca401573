# Builds the example driver against an installed libpool. It needs the headers, and links nothing.
CFLAGS ?= -O2 -g -Wall -Wextra
PKG_CONFIG ?= pkg-config
DRIVERDIR ?= $(shell $(PKG_CONFIG) --variable=driverdir libpool)

counter.so: counter.c
	$(CC) -std=c11 -shared -fPIC -fvisibility=hidden $(shell $(PKG_CONFIG) --cflags libpool) \
		$(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -Wl,--no-undefined -o $@ $<

install: counter.so
	install -D -m 644 counter.so "$(DESTDIR)$(DRIVERDIR)/counter.so"

uninstall:
	rm -f "$(DESTDIR)$(DRIVERDIR)/counter.so"

clean:
	rm -f counter.so

.PHONY: install uninstall clean
