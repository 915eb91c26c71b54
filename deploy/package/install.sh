#!/usr/bin/env bash
# "install.sh install" and "install.sh uninstall", for the Makefile. They read PREFIX, DESTDIR and SERVICE.
set -euo pipefail
umask 022
. deploy/package/files.sh

fail() { echo "$*" >&2; exit 2; }

prefix=${PREFIX/#\~\//$HOME/} # not every shell expands it after an equals sign
[[ $prefix == /* ]] || fail "PREFIX must be an absolute path, not \"$PREFIX\""
prefix=${prefix%/}
destdir=${DESTDIR:-}

# Any other prefix is taken to be private, and nothing is written outside it.
[[ $prefix == /usr || $prefix == /usr/local ]] && usual=yes || usual=no
service=${SERVICE:-$usual}
[[ $service == yes || $service == no ]] || fail "SERVICE must be yes or no, not \"$service\""
[[ $service == no || $prefix != *[^-+./_[:alnum:]]* ]] || fail "the system service needs a PREFIX of letters, digits and -+./_"

files() {
	local units=/usr/local/lib/systemd/system pam=redhat
	[[ $prefix != /usr ]] || units=/usr/lib/systemd/system
	[[ ! -e /etc/pam.d/common-account ]] || pam=debian
	program_files "$prefix" bin/sluice site-functions
	[[ $service == no ]] || service_files "$units" "$pam"
}

# Runs one of the packages' scripts, if the files are this host's own system service.
hook() { [[ $service == no || $destdir ]] || sh "deploy/package/$1.sh" "$2"; }

install_files() {
	files | while read -r kind source place; do
		place=$destdir$place
		mkdir -p "${place%/*}"
		case $kind in
		program) install -m 755 "$source" "$place" ;;
		data) install -m 644 "$source" "$place" ;;
		unit) sed "s|/usr/bin/sluice|$prefix/bin/sluice|" "$source" >"$place" ;;
		config) [[ -e $place ]] || install -m 644 "$source" "$place" ;;
		esac
	done
	hook postinstall refresh
	echo "Installed $destdir$prefix/bin/sluice."
	[[ $service == no || $destdir ]] || echo "To start the system service: systemctl enable --now sluice"
}

uninstall_files() {
	hook preremove remove
	files | while read -r kind _ place; do
		[[ $kind == config ]] || rm -f "$destdir$place"
	done
	[[ ! -d $destdir$prefix/share/sluice ]] || find "$destdir$prefix/share/sluice" -type d -empty -delete
	hook postremove remove
}

"$1_files"
