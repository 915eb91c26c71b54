#!/usr/bin/env bash
# "version.sh DESCRIPTION COMMITS" turns what git describe printed, or any other
# text, into a version that dpkg and rpm accept and put in the right order.
set -euo pipefail
export LC_ALL=C

dotted() { sed -E 's/[^[:alnum:]]+/./g; s/^\.//; s/\.$//' <<<"$1"; }

tag=${1%-dirty} after=
[[ $tag == "$1" ]] || after=dirty
if [[ $tag =~ ^(.*)-([0-9]+-g[0-9a-f]+)$ ]]; then
	tag=${BASH_REMATCH[1]} after=${BASH_REMATCH[2]}.$after
fi

# A hash can be all digits, so a number needs a dot or a v.
if [[ $tag =~ ^(v[0-9]|[0-9]+\.[0-9]) && $tag =~ ^v?([0-9]+(\.[0-9]+)*)([^+]*)(.*)$ ]]; then
	number=${BASH_REMATCH[1]} early=$(dotted "${BASH_REMATCH[3]}") after=$(dotted "${BASH_REMATCH[4]}.$after")
	echo "$number${early:+~$early}${after:++$after}"
else
	echo "0.0.0+$(dotted "$2.$1")"
fi
