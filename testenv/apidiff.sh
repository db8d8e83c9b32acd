#!/usr/bin/env bash
# Fails if this module's exported Go API breaks that of the source in RELEASED.
# Usage: apidiff.sh APIDIFF RELEASED
set -euo pipefail

apidiff=$1 released=$2
module=$(go list -m)
exports=$(mktemp)
trap 'rm -f "$exports"' EXIT

(cd "$released" && "$apidiff" -m -w "$exports" "$module")
# apidiff passes over internal packages, and ends with 0 whatever it finds.
changes=$("$apidiff" -m -incompatible "$exports" "$module" 2> >(grep -v '^Ignoring internal package' >&2))
broken=$(grep -vE "^- (\./|package $module/)(cmd|testenv)[/.:]" <<<"$changes" || true)
if [[ -n $broken ]]; then
	printf 'These changes break the Go API of %s:\n%s\n' "$released" "$broken" >&2
	exit 1
fi
echo "the Go API of $released still holds"
