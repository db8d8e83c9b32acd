#!/bin/sh
# Writes oomwhy:latest, one layer on scratch, as an OCI archive. The archive also
# has the manifest.json that `docker load` reads. The same input gives the same bytes.
#
# Usage: SOURCE_DATE_EPOCH=… build.sh BINARY ARCH VERSION REVISION OUTPUT
set -eu
binary=$1 arch=$2 version=$3 revision=$4 output=$5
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

install -D -m 755 "$binary" "$work/root/oomwhy"
install -D -m 644 -t "$work/root/licenses" LICENSE
install -D -m 644 -t "$work/root/licenses/bpf" bpf/c/LICENSE*
pack -f "$work/layer" -C "$work/root" licenses oomwhy
gzip -nk "$work/layer"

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
# The kubelet looks "oomwhy:latest" up in containerd by its long form.
cat >"$work/oci/index.json" <<JSON
{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json",
 "manifests": [{$(store manifest manifest.v1+json),
  "platform": {"architecture": "$arch", "os": "linux"},
  "annotations": {"io.containerd.image.name": "docker.io/library/oomwhy:latest", "org.opencontainers.image.ref.name": "latest"}}]}
JSON
cat >"$work/oci/manifest.json" <<JSON
[{"Config": "blobs/sha256/$(digest config)", "RepoTags": ["oomwhy:latest"], "Layers": ["blobs/sha256/$(digest layer.gz)"]}]
JSON
echo '{"imageLayoutVersion": "1.0.0"}' >"$work/oci/oci-layout"
pack -f "$output" -C "$work/oci" blobs index.json manifest.json oci-layout
