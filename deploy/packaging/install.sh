#!/bin/sh
# Lays oomwhy out below DIR, which is PREFIX on the machine that runs it.
# `make install`, the tarballs and the packages all come from here.
#
# Usage: install.sh BINARIES GENERATED PREFIX DIR
set -eu
binaries=$1 generated=$2 prefix=$3 dir=$4
doc=$dir/share/doc/oomwhy
umask 022

install -D -m 755 -t "$dir/bin" "$binaries/oomwhy" "$binaries/oomwhy-unwinder"
mkdir -p "$dir/lib/systemd/system"
for unit in oomwhy.service oomwhy-unwinder.service oomwhy-unwinder.socket; do
	sed "s|/usr/bin/oomwhy|$prefix/bin/oomwhy|" deploy/systemd/$unit >"$dir/lib/systemd/system/$unit"
done

install -D -m 644 -t "$dir/share/man/man1" "$generated"/man/*
install -D -m 644 "$generated/bash" "$dir/share/bash-completion/completions/oomwhy"
install -D -m 644 "$generated/zsh" "$dir/share/zsh/site-functions/_oomwhy"
install -D -m 644 "$generated/fish" "$dir/share/fish/vendor_completions.d/oomwhy.fish"

install -D -m 644 -t "$doc" LICENSE CHANGELOG.md
# A copy keeps this mode, and /etc/default/oomwhy can hold tokens.
install -m 600 -t "$doc" deploy/systemd/oomwhy.default
install -D -m 644 -t "$doc/docs" docs/*
install -D -m 644 -t "$doc/bpf" bpf/c/LICENSE*
mkdir -p "$doc/unwinder"
cp -R "$generated/unwinder-licenses/." "$doc/unwinder"
install -D -m 644 -t "$dir/share/oomwhy" deploy/prometheus/alerts.yml deploy/grafana/oomwhy.json
