#!/bin/bash
# The parts of a machine's life, chosen by the first argument. The folder that
# holds this script is the machine's own.
set -euo pipefail
shopt -s nullglob
dir=${0%/*}
disk=$dir/disk
root=$disk/root

# The machine's cgroups are listed in a file, each with where the machine sees it.
join_cgroups() {
	local group
	while read -r _ group; do
		[[ -d $group/$1 ]] || /bin/mkdir -p "$group/$1"
		echo $$ >"$group/$1/cgroup.procs"
	done <"$dir/cgroups"
}

# Kills whatever is in the machine's cgroups, and removes them.
clear_cgroups() {
	local group
	while read -r _ group; do
		while [[ -d $group ]] && ! find "$group" -depth -type d -delete; do
			find "$group" -name cgroup.procs -exec cat {} + | xargs -r kill -KILL || true
			sleep 0.02
		done 2>/dev/null
	done <"$dir/cgroups"
}

# Holds the disk, in a mount namespace of its own, until the test's pipe closes.
keep() {
	trap '' PIPE
	trap 'clear_cgroups; umount --lazy "$disk"; rm -rf --one-file-system "$dir"' EXIT
	mkdir "$disk"
	mount -t tmpfs -o mode=755 disk "$disk"
	mkdir "$root" "$disk"/{upper,work}
	mkdir -m 1777 "$disk"/{tmp,vartmp}
	mount -t overlay -o "lowerdir=/,upperdir=$disk/upper,workdir=$disk/work" root "$root"
	chroot "$root" /bin/bash -euc "$(declare -f furnish); furnish"
	echo ready
	read -r || true
}

# Takes out any Sluice that the host has, and leaves enabled only the journal, D-Bus and logind.
furnish() {
	rm -rf /run/systemd /var/lib/man-db/auto-update # with which every installation would index the manual
	[[ ! -e /var/lib/dpkg/info/sluice.list ]] || dpkg --purge sluice >&2
	rm -rf /usr/{,local/}{bin/sluice,lib/systemd/system/sluice*,share/sluice} /var/lib/{sluice,misc/sluice.enabled}
	rm -rf /{etc,lib}/systemd/system/*.{wants,requires} /etc/systemd/{user/*.wants,system/default.target} \
		/lib/systemd/system-generators /usr/sbin/policy-rc.d /etc/{fstab,hosts,hostname,machine-id,sluice} \
		/var/lib/systemd/linger /var/lib/dbus/machine-id /var/log/journal
	mkdir -p /etc/systemd/system/multi-user.target.wants /var/log/journal /var/lib/extrausers
	ln -s /lib/systemd/system/multi-user.target /etc/systemd/system/default.target
	ln -s /lib/systemd/system/{systemd-journald,systemd-journal-flush,dbus,systemd-logind}.service \
		/etc/systemd/system/multi-user.target.wants
	ln -s /dev/null /etc/systemd/system/systemd-journald-audit.socket
	printf '[Journal]\nReadKMsg=no\nAudit=\nSystemMaxFileSize=1M\n' >/etc/systemd/journald.conf
	printf '%08x' $SRANDOM $SRANDOM $SRANDOM $SRANDOM >/etc/machine-id
	echo "127.0.0.1 localhost $HOSTNAME ${HOSTNAME%%.*}" >/etc/hosts
	sed -Ei 's/^(passwd|group|shadow):.*/\1: files extrausers/' /etc/nsswitch.conf
	touch /var/lib/extrausers/{passwd,group,shadow}
}

# Runs in the keeper's mount namespace.
boot() {
	join_cgroups .
	exec unshare --mount --pid --uts --ipc --cgroup --net --fork --kill-child "$0" init "$@"
}

read_only() { mount --bind -o ro "$1" "$1"; }

# Is the machine's first process. The arguments are its init, then the folders that it shares.
init() {
	local program=$1 place group folder pid
	shift
	read -r pid _ </proc/self/stat # as the host numbers it
	ip link set lo up
	ip address add 127.0.0.2/8 dev lo # or the C library would resolve nothing for Slurm
	cd "$root"
	mount -t tmpfs -o mode=755 run run
	mkdir -m 1777 run/lock
	mount --bind "$disk/tmp" tmp
	mount --bind "$disk/vartmp" var/tmp
	for folder; do mount --bind --mkdir "$folder" "./$folder"; done

	mount -t tmpfs -o mode=755 dev dev
	cp -a /dev/{null,zero,full,random,urandom,tty} dev
	mount --mkdir -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
	mkdir -m 1777 dev/shm
	ln -s pts/ptmx dev/ptmx
	ln -s /proc/self/fd dev/fd
	ln -s fd/0 dev/stdin
	ln -s fd/1 dev/stdout
	ln -s fd/2 dev/stderr

	mount -t proc proc proc
	read_only proc/sys
	cat /proc/sys/kernel/random/uuid >run/boot_id
	mount --bind -o ro run/boot_id proc/sys/kernel/random/boot_id
	mount -t sysfs -o ro sysfs sys
	mount -t tmpfs -o mode=755 cgroups sys/fs/cgroup
	while read -r place group; do mount --bind --mkdir "$group" "./$place"; done <"$dir/cgroups"
	# Or systemd would mount the other hierarchies, in which the machine has no place of its own.
	[[ -e sys/fs/cgroup/cgroup.procs ]] || mount -o remount,bind,ro sys/fs/cgroup

	pivot_root . mnt
	umount --lazy /mnt
	mount --make-rshared /
	cd /
	echo "$pid"
	exec env -i container=test PATH=/usr/sbin:/usr/bin setpriv --bounding-set=-sys_time,-sys_module,-sys_rawio,-syslog,-audit_control \
		/bin/bash -c "$(declare -f plain); $program" >&2
}

# An init that only reaps, and that ends on the same signal as systemd.
plain() {
	trap 'kill -TERM -1; for _ in {1..100}; do kill -0 -1 || break; sleep 0.05; done; exit' RTMIN+4
	while true; do
		sleep infinity &
		wait
	done
}

# Runs a command as the account named first. It keeps the environment and the working directory.
enter() {
	local account=$1 pid ids=()
	shift
	read -r pid <"$dir/pid"
	[[ $account == root ]] || ids=(--reuid="${account%:*}" --regid="${account#*:}" --init-groups)
	join_cgroups visitors
	# timeout does the forking: unlike nsenter it passes signals on, and does not stop when its child does.
	exec /usr/bin/nsenter --target "$pid" --mount --pid --uts --ipc --cgroup --net --no-fork /usr/bin/timeout --foreground 0 \
		/usr/bin/setpriv "${ids[@]}" --pdeathsig KILL /usr/bin/env --chdir="$PWD" -- "$@"
}

"$@"
