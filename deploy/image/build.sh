#!/bin/sh
# Writes oomwhy:latest, one layer on scratch, as an OCI archive, from BIN/ca-certificates.crt, BIN/unwinder-licenses
# and the two programs in each BIN/ARCH.
# An archive of one architecture also has the manifest.json that `docker load` reads.
# The same input gives the same bytes.
#
# Usage: SOURCE_DATE_EPOCH=… build.sh BIN VERSION REVISION OUTPUT ARCH…
set -eu
bin=$1 version=$2 revision=$3 output=$4
shift 4
umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/oci/blobs/sha256"

pack() { tar --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -c "$@"; }
digest() { sha256sum <"$work/$1" | cut -d' ' -f1; }

# store NAME TYPE files a blob and prints the fields of its descriptor.
store() {
	cp "$work/$1" "$work/oci/blobs/sha256/$(digest "$1")"
	printf '"mediaType": "application/vnd.oci.image.%s", "digest": "sha256:%s", "size": %d' "$2" "$(digest "$1")" "$(wc -c <"$work/$1")"
}

# index DESCRIPTORS prints an image index.
index() { echo "{\"schemaVersion\": 2, \"mediaType\": \"application/vnd.oci.image.index.v1+json\", \"manifests\": [$1]}"; }

install -D -m 644 -t "$work/root/licenses" LICENSE
install -D -m 644 -t "$work/root/licenses/bpf" bpf/c/LICENSE*
cp -R "$bin/unwinder-licenses" "$work/root/licenses/unwinder"
install -D -m 644 deploy/image/roots/NOTICE "$work/root/licenses/ca-certificates/NOTICE"
install -D -m 644 "$bin/ca-certificates.crt" "$work/root/etc/ssl/certs/ca-certificates.crt"

images=
for arch; do
	install -m 755 -t "$work/root" "$bin/$arch/oomwhy" "$bin/$arch/oomwhy-unwinder"
	pack -f "$work/layer" -C "$work/root" etc licenses oomwhy oomwhy-unwinder
	gzip -fnk "$work/layer"
	cat >"$work/config" <<JSON
{"architecture": "$arch", "os": "linux", "created": "$(date -u -d "@$SOURCE_DATE_EPOCH" +%FT%TZ)",
 "config": {"Entrypoint": ["/oomwhy"], "Cmd": ["run"], "Env": ["PATH=/"], "Labels": {
  "org.opencontainers.image.title": "oomwhy",
  "org.opencontainers.image.version": "$version",
  "org.opencontainers.image.revision": "$revision"}},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(digest layer)"]}}
JSON
	cat >"$work/manifest" <<JSON
{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
 "config": {$(store config config.v1+json)},
 "layers": [{$(store layer.gz layer.v1.tar+gzip)}]}
JSON
	top="$(store manifest manifest.v1+json), \"platform\": {\"architecture\": \"$arch\", \"os\": \"linux\"}"
	images="${images:+$images, }{$top}"
done

if [ $# = 1 ]; then
	cat >"$work/oci/manifest.json" <<JSON
[{"Config": "blobs/sha256/$(digest config)", "RepoTags": ["oomwhy:latest"], "Layers": ["blobs/sha256/$(digest layer.gz)"]}]
JSON
else
	# A tag names one thing, so several images go under an index of their own.
	index "$images" >"$work/images"
	top=$(store images index.v1+json)
fi
# The kubelet looks "oomwhy:latest" up in containerd by its long form.
names='"io.containerd.image.name": "docker.io/library/oomwhy:latest", "org.opencontainers.image.ref.name": "latest"'
index "{$top, \"annotations\": {$names}}" >"$work/oci/index.json"
echo '{"imageLayoutVersion": "1.0.0"}' >"$work/oci/oci-layout"
(cd "$work/oci" && pack -- *) >"$output"
