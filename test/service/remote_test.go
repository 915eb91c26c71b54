package service

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/test/harness"
	"sluice/test/machine"
)

func TestAdministratorPlacesAndForbidsRemoteAccess(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Plain)
	u := h.person(h.AddAccount("user1"))
	h.Write("/etc/sluice/config.toml", `listen = "127.0.0.2:42000-42000"`)
	contains(t, u.Exits(0, "remote", "grant", "laptop"), "127.0.0.2:42000")
	run := u.Submit(`<job id="j"><command>echo begun; sleep 600</command></job>`)
	out, err := os.Create(filepath.Join(u.Dir, "followed"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	follower := u.Command(t.Context(), "--remote", "laptop.pem", "logs", run, "j", "-f")
	follower.Stdout, follower.Stderr = out, out
	if err := follower.Start(); err != nil {
		t.Fatal(err)
	}
	u.AwaitFile("followed")

	const reason = "the administrator does not allow remote access"
	h.configure("[limits]\nremote = false")
	_ = follower.Wait()
	equal(t, "the follower's exit code", follower.ProcessState.ExitCode(), 3)
	contains(t, u.Read("followed"), reason)
	contains(t, u.Exits(2, "remote", "grant", "more"), reason)
	u.Exits(0, "stop")
	contains(t, u.Exits(0, "remote", "list"), "laptop", reason)
	equal(t, "the ports", h.Run("ss --listening --tcp --no-header"), "")
	equal(t, "the openings of the port", strings.Count(u.Shell(`cat "$1/engine.log"`, u.Home), "listening for remote calls"), 1)

	h.configure("")
	harness.Eventually(t, "the grant worked again", func() bool { return u.Try("--remote", "laptop.pem", "cancel", run).Code == 0 })
}
