#!/bin/sh
# A command for `meerkatctl listen`. The body is data on standard input: never evaluate it.
set -eu

if [ ! -e extract.csv ]; then
    echo "the extract is not published yet" >&2
    exit 75 # asks to be called again later
fi
cat >"report-$MEERKAT_JOB_TURN.json" # named by the turn, so that a repeat makes no second report
echo "wrote the report that was due at $MEERKAT_JOB_DUE"
