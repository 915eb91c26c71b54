#!/usr/bin/env bash
# "dist.sh BINARY ARCH FORMAT..." packages a binary into the folder that holds it.
# It reads PACKAGE_VERSION and MAINTAINER.
set -euo pipefail
shopt -s inherit_errexit
. deploy/package/files.sh

binary=$1
export ARCH=$2
shift 2
nfpm=$(go -C deploy/package/nfpm tool -n nfpm)
# The same commit then gives the same packages.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

# contents ZSH_FOLDER PAM_FAMILY
contents() {
	{ program_files /usr "$binary" "$1"; service_files /usr/lib/systemd/system "$2"; } | while read -r kind source place; do
		local type=file mode=0644
		[[ $kind != program ]] || mode=0755
		[[ $kind != config ]] || type='config|noreplace'
		echo "  - {src: '$source', dst: '$place', type: '$type', file_info: {mode: $mode}}"
		# rpm removes only the folders that a package names.
		while place=${place%/*}; [[ $place == /usr/share/sluice* || $place == /etc/sluice ]]; do
			echo "  - {dst: '$place', type: dir, file_info: {mode: 0755}}"
		done
	done | sort -u
}

for format; do
	case $format in
	deb) listed=$(contents vendor-completions debian) ;;
	rpm) listed=$(contents site-functions redhat) ;;
	*) echo "FORMATS may have deb and rpm, not \"$format\"" >&2 && exit 2 ;;
	esac
	cat deploy/package/nfpm.yaml - <<<"$listed" | "$nfpm" package --config - --packager "$format" --target "${binary%/*}"
done
