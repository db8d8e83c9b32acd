#!/bin/sh
# Prints the krew manifest for the plugin's archives in DIRECTORY, which will be served below URL.
#
# Usage: manifest.sh VERSION URL DIRECTORY OS_ARCH...
set -eu
version=$1 url=${2%/} directory=$3
shift 3

cat <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: oomwhy
spec:
  version: v$version
  homepage: https://github.com/oomwhy/oomwhy
  shortDescription: Say who was OOM-killed, and why
  description: |
    Lists the OOM kills, evictions and memory pressure of all nodes, prints the
    post-mortem of a pod's kill, and suggests requests and limits.
  caveats: |
    The oomwhy DaemonSet must run in the cluster. You need get and list on its
    pods, and get on pods/log or create on pods/exec.
  platforms:
END
for platform; do
	archive=kubectl-oomwhy_${version}_$platform.tar.gz
	checksum=$(sha256sum <"$directory/$archive")
	program=kubectl-oomwhy
	[ "${platform%_*}" != windows ] || program=$program.exe
	cat <<END
    - selector:
        matchLabels: {os: ${platform%_*}, arch: ${platform#*_}}
      uri: $url/$archive
      sha256: "${checksum%% *}"
      bin: $program
END
done
