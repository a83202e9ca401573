#!/usr/bin/env bash
# A program built against any release's headers runs, with a driver built against any release's or today's.
set -eux
export LIBPOOL_DRIVER_DIR=$PWD/tests/dist/.libs
for program in frozen01_program frozen02_program; do
    for driver in frozen01 frozen02 counter; do
        "tests/dist/$program" "$driver:"
    done
done
