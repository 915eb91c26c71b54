package service

import (
	"encoding/json"
	"testing"

	"sluice/test/harness"
	"sluice/test/machine"
)

// finishesOnce lets a gated run end, and checks that nothing was run twice.
func finishesOnce(t *testing.T, u *harness.User, run string) {
	t.Helper()
	person{User: u}.finish(run)
	u.Expect(run, map[string]string{"first": "succeeded 1 success", "second": "succeeded 1 success"})
	equal(t, "the jobs' starts", u.Read("first")+u.Read("second"), "\n\n")
}

type serviceStatus struct {
	Engine    harness.Engine
	RunBy     string `json:"run_by"`
	Unit      struct{ Name, File, Host, State string }
	Lingering bool
}

func statusOfService(t *testing.T, u *harness.User) (status serviceStatus) {
	t.Helper()
	if err := json.Unmarshal([]byte(u.Exits(0, "service", "status", "--json")), &status); err != nil {
		t.Fatal(err)
	}
	return status
}

func loggedInUser(t *testing.T) (m *machine.Machine, a *machine.Account, u *harness.User, logOut func()) {
	t.Helper()
	m = harness.Machine(t, machine.Systemd)
	harness.InstallBinary(t, m)
	a = m.AddNetworkAccount("ann")
	return m, a, harness.UserIn(t, m, a), a.LogIn()
}

func TestUserServiceComesAndGoesInTheMiddleOfARun(t *testing.T) {
	t.Parallel()
	_, a, u, _ := loggedInUser(t)
	run := u.Submit(gated)
	u.AwaitFile("first")
	equal(t, "at first", statusOfService(t, u).RunBy, "none")

	contains(t, u.Exits(0, "service", "install"), "run by your user service", "loginctl enable-linger ann")
	equal(t, "systemd-analyze", a.Run(`systemd-analyze --user --man=no verify "$1"`, statusOfService(t, u).Unit.File), "")
	a.Run("systemctl --user reload sluice")

	u.Exits(0, "stop")
	u.Exits(0, "status")
	equal(t, "after a stop", statusOfService(t, u).RunBy, "user_service")
	u.KillEngine()
	harness.Eventually(t, "systemd restarted the engine", func() bool { return statusOfService(t, u).RunBy == "user_service" })

	contains(t, u.Exits(0, "service", "uninstall"), "is removed")
	equal(t, "after uninstall", statusOfService(t, u).RunBy, "none")
	equal(t, "what is left", a.Run("find .config ! -type d; systemctl --user list-units --all --no-legend 'sluice*'"), "")
	contains(t, u.Exits(0, "service", "uninstall"), "No user service")
	finishesOnce(t, u, run)
}

func TestUserServiceKillsNoJobOfItsOwn(t *testing.T) {
	t.Parallel()
	_, a, u, _ := loggedInUser(t)
	// None of this may be read as systemd's syntax.
	const odd = `a %h $HOME ${b} "c" 'd' \n; é`
	a.Run(`mkdir "$1"; cp /usr/bin/sluice "$1"`, odd)
	u.PutOnPath(a.Home + "/" + odd)
	u.Env = append(u.Env, "SLUICE_HOME=../"+odd+"/home")
	u.Exits(0, "service", "install")
	run := u.Submit(gated)
	u.AwaitFile("first")

	a.Run(`systemctl --user restart "$1"`, statusOfService(t, u).Unit.Name)
	u.Exits(0, "service", "install")
	status := statusOfService(t, u)
	equal(t, "the keeper", status.RunBy, "user_service")
	equal(t, "the state", status.Engine.StateDirectory, a.Home+"/"+odd+"/home")
	equal(t, "the program", a.Run(`readlink "/proc/$(systemctl --user show --value -p MainPID "$1")/exe"`, status.Unit.Name), a.Home+"/"+odd+"/sluice")
	contains(t, a.Run("sluice service status"), "not installed") // for the usual home
	u.Exits(0, "service", "uninstall")
	finishesOnce(t, u, run)
}

func TestUserServiceLingersThroughReboots(t *testing.T) {
	t.Parallel()
	m, _, u, logOut := loggedInUser(t)
	m.Run("loginctl enable-linger ann")
	contains(t, u.Exits(0, "service", "install"), "start at boot")
	run := u.Submit(`<job id="before"><command>echo ran >> before</command></job>
		<job id="during" after="before" retries="2"><command>echo ran >> during; until [ -e go ]; do sleep 0.1; done</command></job>
		<job id="after" after="during"><command>echo ran >> after</command></job>`)
	u.AwaitFile("during")
	logOut()

	// From here on, no command is there to start the engine.
	m.Reboot()
	harness.Eventually(t, "the job was started again", func() bool { return u.Read("during") == "ran\nran\n" })
	m.Crash()
	harness.Eventually(t, "the job was started a third time", func() bool { return u.Read("during") == "ran\nran\nran\n" })
	u.Write("go", "")
	u.AwaitFile("after")
	u.Exits(0, "wait", run)
	equal(t, "the other jobs' starts", u.Read("before")+u.Read("after"), "ran\nran\n")
}

func TestUserServiceKeepsToItsHost(t *testing.T) {
	t.Parallel()
	m, a, u, _ := loggedInUser(t)
	u.Exits(0, "service", "install")
	host := statusOfService(t, u).Unit.Host
	run := u.Submit(gated) // which keeps the state on this host
	u.AwaitFile("first")
	u.Exits(0, "stop")

	m.Run("hostname login2")
	equal(t, "the condition", a.Run("systemctl --user start sluice; systemctl --user show --value -p ConditionResult sluice"), "no")
	contains(t, u.Exits(1, "service", "install"), "belongs to another host")
	contains(t, u.Exits(0, "service", "status"), "for "+host+", is not running here")

	m.Run(`hostname "$1"`, host)
	u.Exits(0, "status")
	finishesOnce(t, u, run)
	harness.Eventually(t, "the state was set free", func() bool {
		u.Exits(0, "status")
		return a.Try(`sluice stop; [ ! -L "$1/owner" ]`, u.Home).Code == 0
	})
	m.Run("hostname login2")
	contains(t, u.Exits(0, "service", "install"), "for login2, is active")
}

func TestUserServiceWithoutAManager(t *testing.T) {
	t.Parallel()
	m, a, u, logOut := loggedInUser(t)
	u.Exits(0, "service", "install")
	logOut()
	m.Run("systemctl stop user@$(id -u ann) user-runtime-dir@$(id -u ann)")
	contains(t, u.Exits(1, "service", "install"), "no user manager", "loginctl enable-linger ann")
	contains(t, u.Exits(0, "status"), "outside the user service")
	u.Exits(0, "service", "uninstall")
	equal(t, "what is left", a.Run("find .config ! -type d"), "")

	m.Run("rm -r /run/systemd/system")
	contains(t, u.Exits(1, "service", "install"), "does not run systemd")
}
