package service

import (
	"os"
	"testing"

	"sluice/test/harness"
	"sluice/test/machine"
)

func TestMachineKeepsItsDiskToItself(t *testing.T) {
	t.Parallel()
	for name, init := range map[string]machine.Init{"systemd": machine.Systemd, "plain": machine.Plain} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := harness.Machine(t, init)
			m.Write("/etc/sluice-test", "kept")
			if _, err := os.Stat("/etc/sluice-test"); err == nil {
				t.Error("the machine wrote to this host")
			}
			equal(t, "groups", m.AddNetworkAccount("bob", "lab", "staff").Run("id -Gn | xargs -n1 | sort | xargs"), "bob lab staff")
			equal(t, "bob in /etc/passwd", m.Try("grep bob /etc/passwd").Code, 1)
			for _, restart := range []func(){m.Reboot, m.Crash} {
				boot := m.Run("touch /run/lost; cat /proc/sys/kernel/random/boot_id")
				restart()
				contains(t, m.Run("cat /etc/sluice-test; [ ! -e /run/lost ]"), "kept")
				equal(t, "the boot's id was kept", m.Read("/proc/sys/kernel/random/boot_id") == boot, false)
			}
		})
	}
}
