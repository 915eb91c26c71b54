#!/bin/sh
# Enables and starts a new installation, and restarts what runs of an old one.
set -e
command -v systemctl >/dev/null || exit 0

# An upgrade keeps the administrator's choice. dpkg's arguments do not tell it from a return after removal.
enabled_once=/var/lib/misc/sluice.enabled
new=
if [ "$1" != refresh ] && [ ! -e $enabled_once ]; then
	new=yes
	systemctl --quiet enable sluice.socket sluice.service || true
	mkdir -p ${enabled_once%/*}
	: >$enabled_once
fi

[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload || true
if systemctl --quiet is-active sluice.service && ! systemctl reload sluice.service; then
	echo "The old Sluice goes on, since the new one might not start with these settings." >&2
	echo "Correct what 'sluice admin reload' names, then run 'systemctl restart sluice'." >&2
else
	# Each engine then sees that its program is new, and has the supervisor replace it. That kills no job.
	systemctl try-restart sluice.service || true
fi
if [ "$new" ]; then
	# Debian's wrapper obeys policy-rc.d.
	"$(command -v deb-systemd-invoke || echo systemctl)" start sluice.socket sluice.service || true
fi
