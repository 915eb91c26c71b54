#!/bin/sh
# Stops the service and its engines, unless this is an upgrade. Jobs keep running.
set -e
case $1 in
remove | 0) ;; # as dpkg and rpm say it
*) exit 0 ;;
esac

if [ -d /run/systemd/system ]; then
	systemctl stop sluice.socket sluice.service || true
	systemctl stop 'sluice-engine@*.service' || true
fi
if command -v systemctl >/dev/null; then
	systemctl --quiet disable sluice.socket sluice.service || true
fi
rm -f /var/lib/misc/sluice.enabled
