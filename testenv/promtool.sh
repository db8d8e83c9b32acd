#!/usr/bin/env bash
# Runs Debian's promtool from the cache. Installing its package would start a Prometheus.
set -euo pipefail

readonly here=${0%/*} dir=${OOMWHY_CACHE:?run this through make}/packages/prometheus
if [[ ! -d $dir ]]; then
	echo "unpacking Debian's prometheus into $dir" >&2
	"$here/setup.sh" debian-archive-keyring
	"$here/debian.sh" unpack bookworm "$dir" prometheus
fi
exec "$dir/usr/bin/promtool" "$@"
