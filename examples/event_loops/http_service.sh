#!/usr/bin/env bash
# Drives the HTTP service with real requests. `make check` calls this at the top of the build tree.
set -euo pipefail

if [[ ! -e $LIBPOOL_DRIVER_DIR/sqlite.so ]] || ! command -v curl >/dev/null; then
    echo "skipped: the test needs the SQLite driver and curl"
    exit 77
fi

work=$(mktemp -d)
service=
trap '[[ -z $service ]] || kill -KILL "$service"; cat "$work/log"; rm -rf "$work"' EXIT
export LIBPOOL_RUNTIME_DIR=$work
ENDLESS='sum?to=1000000000000'

await() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "still false: $*" && exit 1; }
        sleep 0.05
    done
}

# expect WANTED FOUND
expect() {
    [[ $1 == "$2" ]] || { echo "line ${BASH_LINENO[0]}: expected \"$1\", got \"$2\"" && exit 1; }
}

# start LIMIT-MS
start() {
    rm -f "$work/address"
    examples/event_loops/http_service "sqlite:$work/db?synchronous=off" 0 "$1" >"$work/address" 2>"$work/log" &
    service=$!
    await test -s "$work/address"
    base=$(<"$work/address")
}

stop() {
    local pid=$service
    kill -TERM "$pid"
    service=
    wait "$pid"
}

client=(curl --silent --noproxy '*' --max-time 60)

code_of() {
    "${client[@]}" --output /dev/null --write-out '%{http_code}' "$base/$1"
}

sum_is_running() {
    local connections
    connections=$(./poolctl --json connections)
    [[ $connections == *'"GET /sum"'* && $connections == *RECURSIVE* ]]
}

start 60000
expect 0 "$("${client[@]}" "$base/visits")"
expect 5050 "$("${client[@]}" "$base/sum?to=100")"
expect 404 "$(code_of nowhere)"

echo "Writers at once each get a count of their own."
expect "$(seq 40)" "$("${client[@]}" --parallel --parallel-immediate --data '' "$base/visits?[1-40]" 2>/dev/null | sort -n)"

echo "A slow request holds up no other, and is cancelled when its client hangs up."
"${client[@]}" "$base/$ENDLESS" &
impatient=$!
await sum_is_running
expect 40 "$("${client[@]}" "$base/visits")"
kill "$impatient"
await grep -q "^GET /sum: .*cancel" "$work/log"

echo "A shutdown answers the requests that are open."
code_of "$ENDLESS" >"$work/code" &
patient=$!
await sum_is_running
stop
wait "$patient"
expect 503 "$(<"$work/code")"

echo "A request ends at its limit."
start 100
expect 504 "$(code_of "$ENDLESS")"
stop
