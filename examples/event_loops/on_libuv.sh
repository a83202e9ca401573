#!/bin/sh
# Runs the example on libuv. `make check` calls this at the top of the build tree.
set -eu

if [ ! -e "$LIBPOOL_DRIVER_DIR/sqlite.so" ]; then
    echo "skipped: the example needs the SQLite driver"
    exit 77
fi
printed=$(examples/event_loops/on_libuv)
echo "$printed"
[ "$printed" = "the squares of 1 to 10 add up to 385" ]
