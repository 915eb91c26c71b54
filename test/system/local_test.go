package system_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sluice/test/harness"
)

func TestLocalKeepsToItsSize(t *testing.T) {
	u := localUser(t)
	u.Configure("[sites.local]\nmemory = \"1G\"\n")
	// Each job takes slots that are folders, and fails if it finds too few. They are
	// short, so that most are sent to the worker before it has room.
	const take = `for s in "${slots[@]}"; do if ((${#mine[@]} < need)) && mkdir "$s" 2>/dev/null; then mine+=("$s"); fi; done`
	const occupy = "mine=(); " + take + "; " + take + `; ((${#mine[@]} == need)); rmdir "${mine[@]}"`
	run := u.Submit(`<foreach var="i" range="1..100">`+
		job(`id="one-${i}"`, "slots=(c1 c2 c3) need=1; "+occupy)+job(`id="two-${i}" cores="2"`, "slots=(c1 c2 c3) need=2; "+occupy)+
		job(`id="big-${i}" memory="600M"`, "slots=(m) need=1; "+occupy)+`</foreach>`, "--cores", "3")
	u.Exits(0, "wait", run)
}

func TestLocalUsesAllItsCores(t *testing.T) {
	u := localUser(t)
	run := u.Submit(`<foreach var="i" range="1..6">`+job(`id="${i}"`, `echo >> here; until [ "$(wc -l < here)" = 6 ]; do sleep 0.1; done`)+`</foreach>`, "--cores", "6")
	u.Exits(0, "wait", run)
}

func TestLocalOutOfMemory(t *testing.T) {
	u := localUser(t)
	// A grandchild holds 150 MiB; the attempt that has room for it does not wait.
	const hog = `echo "$SLUICE_MEMORY_MB" >> "$SLUICE_JOB"; sh -c 'perl -e "\$x = q(x); \$x x= 150 << 20; sleep 600 if $SLUICE_MEMORY_MB < 200"; true'`
	run := u.Submit(job(`id="grows" memory="60M" retries="3"`, hog) + job(`id="capped" memory="60M" max-memory="80M" retries="2"`, hog) + job(`id="modest" memory="60M"`, "sleep 1"))
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"grows": "succeeded 3 success", "capped": "failed 3 out_of_memory", "modest": "succeeded 1 success"})
	equal(t, "what grows asked for", u.Read("grows"), "60\n120\n240\n")
	equal(t, "what capped asked for", u.Read("capped"), "60\n80\n80\n")
}

// The worker is in a real cgroup like a pilot's, where the kernel is quicker than it.
func TestKernelKillsAHiddenChild(t *testing.T) {
	u := localUser(t)
	group := harness.MemoryGroup(t, "400M")
	u.Prefix = []string{"sh", "-c", `echo $$ > "$0/cgroup.procs" && exec "$@"`, group}
	run := u.Submit(job(`id="bystander"`, "echo > here; "+gate("go")) + job(`id="hog"`, gate("here")+`; perl -e '$x = "x"; $x x= 900 << 20' || true`))
	harness.Eventually(t, "the hog ended", func() bool { return u.Jobs(run)["hog"].Last.Cause != "" })
	u.Write("go", "")
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"hog": "failed 1 out_of_memory", "bystander": "succeeded 1 success"})
	u.Exits(0, "stop")
	u.Prefix = nil
}

func TestLocalKillsWhatEscapes(t *testing.T) {
	u := localUser(t)
	const escape = `(setsid sh -c 'echo $$ >> "$SLUICE_JOB"; exec sleep 600' >/dev/null 2>&1 &)
		(env -i sleep 600 & echo $! >> "$SLUICE_JOB")
		until [ "$(wc -l < "$SLUICE_JOB")" = 2 ]; do sleep 0.05; done`
	run := u.Submit(job(`id="ends"`, escape) + job(`id="cancelled"`, escape+"; echo > ready; sleep 600"))
	u.AwaitFile("ready")
	u.Exits(0, "cancel", run, "cancelled")
	u.Exits(1, "wait", run)
	awaitDeath(t, pidsIn(t, u.Read("ends")+u.Read("cancelled")))
	u.Expect(run, map[string]string{"ends": "succeeded 1 success"})
}

func TestWorkerDeathIsANodeFailure(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "shut down": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			u := localUser(t)
			// A second attempt fails if the first is still there.
			const command = `if [ "$SLUICE_ATTEMPT" = 1 ]; then echo $PPID $$ > "$SLUICE_JOB"; exec env -i sleep 600; fi
				read -r _ first < "$SLUICE_JOB"; ! grep -qs '^State:.[RS]' "/proc/$first/status"`
			run := u.Submit(job(`id="sturdy"`, command) + job(`id="fragile" restartable="false" retries="2"`, command))
			sturdy, fragile := pidsIn(t, u.AwaitFile("sturdy")), pidsIn(t, u.AwaitFile("fragile"))
			harness.Eventually(t, "the worker had recorded both", func() bool {
				jobs := u.Jobs(run)
				return jobs["sturdy"].State == "running" && jobs["fragile"].State == "running"
			})
			must(t, syscall.Kill(sturdy[0], signal))
			u.Exits(1, "wait", run)
			u.Expect(run, map[string]string{"sturdy": "succeeded 2 success", "fragile": "failed 1 node_failure"})
			awaitDeath(t, []int{sturdy[1], fragile[1]})
		})
	}
}

// smallFolder puts .sluice on a disk of 1 MiB, and returns a path to fill it with.
func smallFolder(t *testing.T, u *harness.User) string {
	folder := filepath.Join(u.Dir, ".sluice")
	must(t, os.Mkdir(folder, 0o700))
	mount(t, folder, "mount", "-t", "tmpfs", "-o", "size=1m,mode=700", "tmpfs")
	return filepath.Join(folder, "filler")
}

func TestOutputWaitsOutAFullDisk(t *testing.T) {
	u := localUser(t)
	filler := smallFolder(t, u)
	_ = os.WriteFile(filler, make([]byte, 2<<20), 0o600)
	run := u.Submit(job(`id="j"`, "seq 5000; echo > printed"))
	u.AwaitFile("printed")
	must(t, os.Remove(filler))
	u.Exits(0, "wait", run)
	equal(t, "the lines logged", strings.Count(u.Exits(0, "logs", run, "j"), "\n"), 5000)
}

func TestIdleEngineAndWorkerLeave(t *testing.T) {
	u := localUser(t)
	u.Configure(`idle_exit = "300ms"`)
	run := u.Submit(job(`id="a"`, "sleep 2") + job(`id="b" after="a"`, "echo $PPID > worker"))
	engine := u.Engine().PID
	awaitDeath(t, append(pidsIn(t, u.AwaitFile("worker")), engine))
	u.Exits(0, "wait", run)
}

func TestOthersCannotConnect(t *testing.T) {
	u := localUser(t)
	u.Exits(0, "status")
	needCommand(t, "setpriv", "--reuid=65534", "true")
	// Even with every permission wrong, the engine checks who is calling.
	for _, path := range []string{filepath.Dir(u.Home), u.Home, filepath.Join(u.Home, "sluice.sock"), filepath.Join(u.Home, "worker.sock")} {
		must(t, os.Chmod(path, 0o777))
	}
	for _, name := range []string{"sluice.sock", "worker.sock"} {
		const greeting = `use IO::Socket::UNIX; $s = IO::Socket::UNIX->new(shift) or die $!; print sysread($s, $b, 9) + 0`
		for uid, want := range map[string]string{"0": "9", "65534": "0"} {
			probe := u.Command(t.Context())
			probe.Path, probe.Args = "/usr/bin/setpriv", []string{"setpriv", "--reuid=" + uid, "perl", "-e", greeting, filepath.Join(u.Home, name)}
			out, err := probe.CombinedOutput()
			must(t, err)
			equal(t, "the bytes that user "+uid+" got from "+name, string(out), want)
		}
	}
}
