#!/usr/bin/env bash
# Usage: unpack.sh SUITE DIR PACKAGE...
# Unpacks packages of a Debian suite into DIR, from the mirror that this machine
# already uses, unless DIR exists. It installs nothing.
set -euo pipefail

readonly suite=$1 dir=$2
shift 2
[[ -d $dir ]] && exit

# shellcheck disable=SC2016 # apt expands it.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
if [[ -z $mirror ]]; then
	echo "apt knows no Debian mirror; run apt-get update on a Debian machine" >&2
	exit 1
fi
mkdir -p "$(dirname "$dir")"
scratch=$(mktemp -d "$dir.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir -p lists/partial
echo "deb [target=Packages signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >sources.list
declare -ra apt=(apt-get -qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=-
	-o "Dir::State::Lists=$scratch/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$scratch" -o APT::Sandbox::User=root)
"${apt[@]}" update --error-on=any
"${apt[@]}" download "$@"
for package in ./*.deb; do dpkg-deb -x "$package" files; done
mv files "$dir"
