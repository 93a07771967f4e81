#!/bin/sh
# Runs every Go fuzz target whose name matches PATTERN, each for TIME.
#
#   fuzz.sh TIME PATTERN
set -eu
cd "$(dirname "$0")/.."

time=$1 pattern=$2 failed='' ran=''
for file in $(grep -rl --include='*_test.go' '^func Fuzz' c profiler tests | sort); do
  for target in $(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' "$file" | grep -E -e "$pattern"); do
    package=./$(dirname "$file") ran=1
    echo "== $package $target"
    # Go would spend up to a minute on shrinking each new input.
    go test -run '^$' -fuzz "^$target\$" -fuzztime "$time" -fuzzminimizetime 20x "$package" || failed="$failed $target"
  done
done
[ -n "$ran" ] || { echo "fuzz: no target matches $pattern" >&2; exit 2; }
[ -z "$failed" ] || { echo "fuzz: failed:$failed" >&2; exit 1; }
