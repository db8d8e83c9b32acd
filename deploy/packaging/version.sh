#!/bin/sh
# Turns what `git describe` prints into a version that dpkg and rpm both accept
# and sort rightly. A build before any tag is ordered by its commit's time.
#
#   v1.2.0-rc1 -> 1.2.0~rc1    v1.2.0-3-gabc1234 -> 1.2.0+3.gabc1234    abc1234 -> 0.0.0+TIME.abc1234
#
# Usage: version.sh VERSION TIME
set -eu
case ${1#v} in
[0-9]*.[0-9]*) version=${1#v} ;;
*) version=0.0.0+$2.$1 ;;
esac
echo "$version" | sed -E 's/-(alpha|beta|rc)/~\1/; /\+/!s/-/+/; s/[^A-Za-z0-9.+~]/./g'
