#!/bin/sh
# Users' runs and settings are in their own folders, and stay.
set -e
if [ "$1" = purge ]; then
	rm -rf /var/lib/sluice
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
