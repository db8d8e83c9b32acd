#!/usr/bin/env bash
# fuzz.sh PATTERN TIME fuzzes each target in the tree whose name matches, for that long or that often.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly pattern=$1 time=$2 corpus=${OOMWHY_CACHE:?run this through make}/fuzz
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

fuzzed=0
for package in $(grep -rl --include='*_test.go' '^func Fuzz' . | xargs dirname | sort -u); do
	targets=$(grep -oh '^func Fuzz\w*' "$package"/*_test.go | cut -d' ' -f2 | grep -E -- "$pattern") || continue
	# `go test -fuzz` would compile every dependency again, to instrument it too.
	go test -C "$package" -c -gcflags=-d=libfuzzer -o "$scratch/fuzzer"
	for target in $targets; do
		echo "$package $target"
		# By default, each input that finds new code is minimized for up to a minute.
		(cd "$package" && "$scratch/fuzzer" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "$time" \
			-test.fuzzminimizetime 100x -test.fuzzcachedir "$corpus") >"$scratch/log" 2>&1 || { cat "$scratch/log"; exit 1; }
		# A target that a build tag leaves out would pass without having run.
		grep 'execs:' "$scratch/log" | tail -n 1 || { cat "$scratch/log"; exit 1; }
		((++fuzzed))
	done
done
((fuzzed > 0)) || { echo "no fuzz target matches $pattern" >&2; exit 1; }
