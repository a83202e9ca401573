#!/bin/bash
# Starts a MariaDB primary with two replicas, and prints what routing reads to them costs, in about half a minute.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"

if [[ $# != 1 || ! -e $1/.libs/libpool.so || ! -e $1/drivers/.libs/mysql.so ]]; then
    echo "usage: bench/replicas.sh BUILD, a folder in which libpool has been built with its MySQL driver" >&2
    exit 2
fi
build=$(realpath "$1")
need_packages mariadb-server >&2

work=$(mktemp -d)
trap 'for id in 1 2 3; do "$ROOT/scripts/server" kill "$work/$id"; done; rm -rf "$work"' EXIT
cc -O2 -D_GNU_SOURCE -pthread -I"$ROOT/lib" "$ROOT/bench/replicas.c" -o "$work/replicas" \
    -L"$build/.libs" "-Wl,-rpath,$build/.libs" -lpool
for id in 1 2 3; do
    "$ROOT/scripts/server" start mariadb "$work/$id" --server-id="$id" --log-bin=log >/dev/null &
done
wait

LIBPOOL_DRIVER_DIR=$build/drivers/.libs "$work/replicas" "$(<"$work/1/port")" "$(<"$work/2/port")" "$(<"$work/3/port")"
