#!/bin/sh
# Copies into DIR the licence of each Go module that oomwhy-unwinder links, and that of its library's eBPF programs.
#
# Usage: unwinder-licenses.sh DIR
set -eu
dir=$1
umask 022
modules=$(GOOS=linux go list -C unwinder -deps -f '{{with .Module}}{{.Path}} {{.Dir}}{{end}}' .)
echo "$modules" | sort -u | while read -r module source; do
	case $module in "" | github.com/oomwhy/*) continue ;; esac
	found=$(find "$source" -maxdepth 1 -type f \( -iname 'LICEN[SC]E*' -o -iname 'COPYING*' -o -iname 'NOTICE*' \))
	[ -n "$found" ] || { echo "$module has no licence file" >&2; exit 1; }
	echo "$found" | while read -r file; do install -D -m 644 -t "$dir/$module" "$file"; done
	[ "$module" != go.opentelemetry.io/ebpf-profiler ] || {
		# The GPL asks for the source of these programs to come with them.
		install -D -m 644 -t "$dir/$module/ebpf" "$source"/support/ebpf/LICENSE "$source"/support/ebpf/Makefile "$source"/support/ebpf/*.[ch]
	}
done
install -m 644 unwinder/NOTICE "$dir"
