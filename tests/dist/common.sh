# shellcheck shell=bash
# What these tests share. `make check` runs them at the top of the build tree, and sets $srcdir and $CC.
set -euo pipefail
export LC_ALL=C

: "${srcdir:?run this through make check}"
read -ra cc <<<"${CC:-cc}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# section PAGE TITLE: the lines under that heading.
section() {
    awk -v title=".SH $2" '/^\.SH / { inside = $0 == title; next } inside' "$1"
}

# Turns the escapes that the pages use into the characters that they stand for.
unescape() {
    sed -e 's/\\-/-/g; s/\\(aq/'\''/g; s/\\(dq/"/g; s/\\&//g; s/\\f[BIRP]//g; s/\\e/\\/g'
}

# The macros, types and functions that a header of lib/ adds, without comments.
declarations() {
    "${cc[@]}" -E -dD "$srcdir/lib/$1" |
        awk -v name="/$1\"" '/^# [0-9]+ "/ { ours = index($0, name); next } ours' | sed 's/\<_Bool\>/bool/g'
}
