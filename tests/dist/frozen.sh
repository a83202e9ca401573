#!/usr/bin/env bash
# A program built against the first release's headers runs, with a driver built against them or today's.
set -eux
export LIBPOOL_DRIVER_DIR=$PWD/tests/dist/.libs
tests/dist/frozen_program frozen:
tests/dist/frozen_program counter:
