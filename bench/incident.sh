#!/bin/bash
# Puts a build of libpool and HikariCP through the same incidents, and prints Markdown tables in under two minutes.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"

if [[ $# != 1 || ! -e $1/.libs/libpool.so || ! -e $1/drivers/.libs/mysql.so ]]; then
    echo "usage: bench/incident.sh BUILD, a folder in which libpool has been built with its MySQL driver" >&2
    exit 2
fi
build=$(realpath "$1")
need_packages libhikaricp-java libslf4j-java libmariadb-java default-jdk-headless mariadb-server python3 >&2

work=$(mktemp -d)
trap '"$ROOT/scripts/server" kill "$work/server"; rm -rf "$work"' EXIT
cc -O2 -D_GNU_SOURCE -pthread -I"$ROOT/lib" "$ROOT/bench/incident_load.c" -o "$work/incident_load" \
    -L"$build/.libs" "-Wl,-rpath,$build/.libs" -lpool
javac -cp /usr/share/java/HikariCP.jar -d "$work" "$ROOT/bench/incident_load.java"
url=$("$ROOT/scripts/server" start mariadb "$work/server")

ulimit -n "$(ulimit -Hn)"
LIBPOOL_DRIVER_DIR=$build/drivers/.libs python3 -B "$ROOT/bench/incident.py" "$work" "$url"
