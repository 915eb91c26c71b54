package service

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"sluice/test/harness"
	"sluice/test/machine"
)

// onHost runs a bash script in the repository, and returns its output.
func onHost(t *testing.T, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-ec", script, "bash"}, args...)...)
	cmd.Dir, cmd.Env = "../..", append(os.Environ(), "MAKEFLAGS=", "MAKELEVEL=")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// A release is a built clone of the working tree, tagged v1.0.0, with its package.
type release struct{ folder, clone, deb string }

func makeRelease(t *testing.T) release {
	t.Helper()
	r := release{folder: harness.Folder(t)}
	r.clone = filepath.Join(r.folder, "clone")
	r.deb = filepath.Join(r.clone, "dist", "sluice_1.0.0-1_"+runtime.GOARCH+".deb")
	onHost(t, `git init -q --bare "$1/origin"
		origin() { git -c user.name=test -c user.email=test@example.invalid --git-dir="$folder/origin" --work-tree=. "$@"; }
		folder=$1
		origin add -A
		origin commit -qm release
		origin tag v1.0.0
		git clone -q "file://$1/origin" "$1/clone"
		make -C "$1/clone" dist ARCHES="$2" FORMATS=deb
		cd "$1/clone/dist"
		sha256sum --check --quiet SHA256SUMS`, r.folder, runtime.GOARCH)
	return r
}

func TestInstallation(t *testing.T) {
	t.Parallel()
	harness.Need(t, machine.Unavailable(machine.Systemd))
	for _, program := range []string{"dpkg", "git", "make", "man", "zsh", "fish"} {
		_, err := exec.LookPath(program)
		harness.Need(t, err)
	}
	r := makeRelease(t)
	for name, test := range map[string]func(*testing.T, release){
		"package": testPackage, "package without systemd": testPackageWithoutSystemd, "make as root": testMakeAsRoot, "make as a user": testMakeAsUser,
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, r) })
	}
}

// runsAnExample uses nothing but what is installed under prefix.
func runsAnExample(t *testing.T, u *harness.User, prefix string) {
	t.Helper()
	contains(t, u.Exits(0, "version"), "sluice v1.0.0")
	u.Exits(0, "run", prefix+"/share/sluice/examples/primes.xml", "--site", "local", "--set", "blocks=2", "--set", "size=50")
	equal(t, "the example's result", u.Exits(0, "logs", "primes", "total"), "25 primes up to 100\n")
}

// hasManualAndCompletions lets man and each shell find their files as they usually do.
func hasManualAndCompletions(t *testing.T, u *harness.User) {
	t.Helper()
	contains(t, u.Shell("man sluice"), "sluice-run(1)", "EXIT STATUS")
	contains(t, u.Shell("man sluice-service-install"), "--json", "loginctl enable-linger")
	contains(t, u.Shell(`. /usr/share/bash-completion/bash_completion
		_completion_loader sluice
		COMP_WORDS=(sluice logs pri) COMP_CWORD=2 COMP_LINE='sluice logs pri' COMP_POINT=15
		$(complete -p sluice | grep -o '__start\S*') 2>/dev/null
		echo "${COMPREPLY[@]}"`), "primes")
	contains(t, u.Shell(`fish -c 'complete -C "sluice logs pri"'`), "primes")
}

func verifiesUnits(t *testing.T, m *machine.Machine, prefix string) {
	t.Helper()
	equal(t, "systemd-analyze", m.Run(`systemd-analyze verify "$1"/lib/systemd/system/sluice*`, prefix), "")
}

func testPackage(t *testing.T, r release) {
	m := harness.Machine(t, machine.Systemd)
	m.Run(`dpkg -i "$1"`, r.deb)
	equal(t, "the units", m.Run("echo $(systemctl is-enabled sluice.{socket,service}; systemctl is-active sluice.{socket,service})"), "enabled enabled active active")
	verifiesUnits(t, m, "/usr")
	u := harness.UserIn(t, m, m.AddAccount("ann"))
	runsAnExample(t, u, "/usr")
	hasManualAndCompletions(t, u)
	equal(t, "zsh's completer", u.Shell(`zsh -fc 'autoload compinit; compinit -D; echo $_comps[sluice]'`), "_sluice")
	equal(t, "the engine's keeper", statusOfService(t, u).RunBy, "system_service")

	run := u.Submit(gated)
	u.AwaitFile("first")
	engine := u.Engine().PID
	const supervisor = "systemctl show --value -p MainPID sluice"
	before := m.Run(`echo '# mine' >>/etc/sluice/service.toml; ` + supervisor)
	m.Run(`dpkg -i "$1"`, r.deb) // which takes the same steps as for a newer version
	equal(t, "the supervisor was kept", m.Run(supervisor) == before, false)
	harness.Eventually(t, "the engine was replaced", func() bool { pid := u.Engine().PID; return pid != engine && pid != 0 })
	finishesOnce(t, u, run)

	u.Shell("rm go first second")
	run = u.Submit(gated)
	u.AwaitFile("first")
	m.Run("dpkg -r sluice")
	equal(t, "what is left", m.Run(`systemctl list-units --no-legend --state=active --type=service,socket 'sluice*'
		find /etc/systemd /usr/bin /usr/share -maxdepth 3 -name '*sluice*'`), "")
	m.Run(`dpkg -i "$1"; systemctl is-enabled sluice; systemctl is-active sluice`, r.deb)
	contains(t, m.Read("/etc/sluice/service.toml"), "# mine")
	finishesOnce(t, u, run)

	m.Run(`systemctl disable --now sluice; dpkg -i "$1"`, r.deb)
	equal(t, "a disabled service after an upgrade", m.Try("systemctl is-enabled sluice || systemctl is-active sluice").Output, "disabled\ninactive")
	m.Run(`dpkg -P sluice; [ ! -e /etc/sluice ]; [ ! -e /var/lib/sluice ]; [ -s "$1/state.db" ]`, u.Home)
}

func testPackageWithoutSystemd(t *testing.T, r release) {
	m := harness.Machine(t, machine.Plain)
	m.Run(`dpkg -i "$1"`, r.deb)
	runsAnExample(t, harness.UserIn(t, m, m.AddAccount("ann")), "/usr")
	m.Run("dpkg -P sluice; [ ! -e /usr/bin/sluice ]")
}

// The machine has no Go on its PATH, as is usual under sudo.
func testMakeAsRoot(t *testing.T, r release) {
	m := harness.Machine(t, machine.Systemd)
	m.Run(`make -C "$1" install DESTDIR=/tmp/stage PREFIX=/usr
		cd /tmp/stage; ls usr/bin/sluice usr/lib/systemd/system/sluice.socket etc/pam.d/sluice; [ ! -e /etc/sluice ]`, r.clone)
	m.Write("/etc/sluice/service.toml", "# mine")
	m.Run(`make -C "$1" install; systemctl enable --now sluice`, r.clone)
	verifiesUnits(t, m, "/usr/local")
	u := harness.UserIn(t, m, m.AddAccount("ann"))
	runsAnExample(t, u, "/usr/local")
	equal(t, "the engine's keeper", statusOfService(t, u).RunBy, "system_service")
	equal(t, "what is left", m.Run(`make -sC "$1" uninstall; find /usr/local/{bin,lib/systemd,share} /etc/systemd -name '*sluice*'`, r.clone), "")
	equal(t, "the settings", m.Read("/etc/sluice/service.toml"), "# mine")
}

func testMakeAsUser(t *testing.T, r release) {
	m := harness.Machine(t, machine.Plain)
	a := m.AddAccount("ann")
	contains(t, a.Try(`make -C "$1" install PREFIX=here`, r.clone).Output, "must be an absolute path")
	a.Run(`make -C "$1" install 'PREFIX=~/.local'`, r.clone)
	u := harness.UserIn(t, m, a)
	u.PutOnPath(a.Home + "/.local/bin")
	runsAnExample(t, u, a.Home+"/.local")
	hasManualAndCompletions(t, u)
	equal(t, "what is left", a.Run(`make -sC "$1" uninstall PREFIX=~/.local; find .local/{bin,share} -name '*sluice*'`, r.clone), "")
}

func TestPackageVersions(t *testing.T) {
	t.Parallel()
	for described, want := range map[string]string{
		"v1.2.3":                   "1.2.3",
		"1.2":                      "1.2",
		"v2":                       "2",
		"v1.2.3-dirty":             "1.2.3+dirty",
		"v1.2.3-4-gabc1234":        "1.2.3+4.gabc1234",
		"v1.0.0-rc.1":              "1.0.0~rc.1",
		"v1.0.0-rc1-2-gabc1-dirty": "1.0.0~rc1+2.gabc1.dirty",
		"v1.0.0+site_a":            "1.0.0+site.a",
		"1234567":                  "0.0.0+57.1234567",
		"12ab567-dirty":            "0.0.0+57.12ab567.dirty",
		"ship/é_it-3-gabc1234":     "0.0.0+57.ship.it.3.gabc1234",
		"devel":                    "0.0.0+57.devel",
		"":                         "0.0.0+57",
	} {
		equal(t, described, onHost(t, `deploy/package/version.sh "$1" 57`, described), want)
	}
}
