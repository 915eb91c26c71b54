package machine

import (
	"fmt"
	"os"
	"slices"
	"strconv"
)

// An Account is someone whom commands can run as.
type Account struct {
	Name string
	// UID is also the id of the account's own group.
	UID int
	// Home is the same folder inside the machine and outside.
	Home string
	// Env is added to the environment of the account's commands.
	Env []string

	m *Machine
}

const firstUID = 41_000

// AddAccount adds an account to /etc/passwd. It joins the groups, which are made if need be.
func (m *Machine) AddAccount(name string, groups ...string) *Account {
	m.t.Helper()
	return m.add("/etc", name, groups)
}

// AddNetworkAccount adds an account and groups that only NSS knows, as with LDAP.
func (m *Machine) AddNetworkAccount(name string, groups ...string) *Account {
	m.t.Helper()
	return m.add("/var/lib/extrausers", name, groups)
}

func (m *Machine) add(database, name string, groups []string) *Account {
	m.t.Helper()
	a := &Account{Name: name, UID: firstUID + 100*m.accounts, Home: m.own("home/" + name), m: m}
	m.accounts++
	m.check(os.MkdirAll(a.Home, 0o755))
	m.Run(`cd "$1"; name=$2 id=$3 home=$4; shift 4
		echo "$name:x:$id:$id::$home:/bin/bash" >>passwd
		echo "$name:*:20000:0:99999:7:::" >>shadow
		echo "$name:x:$id:" >>group
		chown "$id:$id" "$home"
		for group; do
			getent group "$group" >/dev/null || echo "$group:x:$((++id)):" >>group
			sed -i "/^$group:/ { s/[^:]$/&,/; s/$/$name/ }" /etc/group /var/lib/extrausers/group
		done`, append([]string{database, name, strconv.Itoa(a.UID), a.Home}, groups...)...)
	return a
}

// Prefix is a command that runs another in the machine, as this account with its
// groups. It keeps the environment and the working directory, and outlasts reboots.
func (a *Account) Prefix() []string {
	ids := "root"
	if a.UID != 0 {
		ids = fmt.Sprintf("%d:%[1]d", a.UID)
	}
	return []string{a.m.own("machine.sh"), "enter", ids}
}

// Environ is the whole environment of the account's commands.
func (a *Account) Environ() []string {
	return slices.Concat([]string{Path, "HOME=" + a.Home, "USER=" + a.Name, "LOGNAME=" + a.Name, "SHELL=/bin/bash", "LANG=C.UTF-8"}, a.Env)
}

// LogIn opens a session through PAM, which starts the account's systemd. The session
// lasts until logOut is called or the machine stops. Commands do not run in it, but
// get its XDG_RUNTIME_DIR.
func (a *Account) LogIn() (logOut func()) {
	a.m.t.Helper()
	unit := "login-" + a.Name
	a.m.Run(`systemd-run --quiet --collect --unit="$1" --uid="$2" --property=PAMName=runuser-l sleep infinity
		pid=$(systemctl show --value --property=MainPID "$1")
		until [[ $(cat "/proc/$pid/comm" || echo gone) =~ ^(sleep|gone)$ ]]; do sleep 0.02; done
		systemctl start "user@$2"
		kill -0 "$pid"`, unit, strconv.Itoa(a.UID))
	a.Env = append(a.Env, fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", a.UID))
	return func() { a.m.t.Helper(); a.m.Run(`systemctl stop "$1"`, unit) }
}
