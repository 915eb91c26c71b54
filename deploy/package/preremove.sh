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
# Engines started by hand would go on obeying a drain, and looking for the supervisor.
rm -rf /var/lib/misc/sluice.enabled /var/lib/sluice/drained /run/sluice
