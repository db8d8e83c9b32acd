#!/usr/bin/env bash
# Reads any Debian suite from the mirror that this machine already uses. It installs nothing.
#   debian.sh mirror
#   debian.sh names SUITE PREFIX           lists packages
#   debian.sh needs SUITE PACKAGE...       lists them with all that they depend on
#   debian.sh unpack SUITE DIR PACKAGE...  unpacks them into DIR, whole or not at all, unless it exists
# A SUITE is this machine's architecture, unless it is written as trixie:arm64.
set -euo pipefail

mirror() {
	# shellcheck disable=SC2016 # apt expands it.
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p | grep . && return
	echo "guests are made from Debian's packages, and apt knows no Debian mirror; run apt-get update on a Debian machine" >&2
	return 1
}

declare -a options

# open_suite sets the options that give apt a private view of a suite.
open_suite() {
	local -r suite=${1%:*}
	local address arch=${1#*:}
	[[ $1 == *:* ]] || arch=$(dpkg --print-architecture)
	local -r state=${OOMWHY_CACHE:?run this through make}/apt/$suite-$arch
	address=$(mirror)
	mkdir -p "$state/lists/partial"
	echo "deb [target=Packages signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $address $suite main" >"$state/sources.list"
	options=(-qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$state/lists"
		-o Dir::State::status=/dev/null -o "Dir::Cache=$state" -o APT::Sandbox::User=root
		-o "APT::Architecture=$arch" -o "APT::Architectures=$arch")
	apt-get "${options[@]}" update --error-on=any
}

names() {
	open_suite "$1"
	apt-cache "${options[@]}" pkgnames "$2"
}

needs() {
	open_suite "$1"
	shift
	apt-get "${options[@]}" install --simulate --no-install-recommends "$@" | awk '$1 == "Inst" { print $2 }'
}

unpack() {
	local -r dir=$2
	[[ -d $dir ]] && return
	open_suite "$1"
	shift 2
	mkdir -p "$(dirname "$dir")"
	scratch=$(mktemp -d "$dir.XXXXXX")
	trap 'rm -rf "$scratch"' EXIT
	cd "$scratch"
	apt-get "${options[@]}" download "$@"
	local package
	for package in ./*.deb; do dpkg-deb -x "$package" files; done
	mv files "$dir"
}

case ${1-} in
mirror | names | needs | unpack) "$@" ;;
*)
	echo "usage: debian.sh mirror | names SUITE PREFIX | needs SUITE PACKAGE... | unpack SUITE DIR PACKAGE..." >&2
	exit 2
	;;
esac
