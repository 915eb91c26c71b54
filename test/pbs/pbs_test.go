package pbs_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"sluice/test/harness"
	"sluice/test/pbs"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A shell types at a stand-in, in a folder of its own.
type shell struct {
	*testing.T
	*pbs.Server
	dir string
}

func newShell(t *testing.T, config pbs.Config) shell {
	t.Parallel()
	return shell{t, harness.StandIn(t, config), t.TempDir()}
}

func (s shell) command(line string) *exec.Cmd {
	cmd := exec.Command("bash", "-c", line)
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=" + s.Bin() + ":" + os.Getenv("PATH")}
	return cmd
}

// run returns all that a line prints, with its exit code last.
func (s shell) run(line string) string {
	out, _ := s.command(line + `; echo "exit $?"`).CombinedOutput()
	return string(out)
}

func (s shell) says(line string, parts ...string) {
	s.Helper()
	out := s.run(line)
	for _, part := range parts {
		if unwanted, negated := strings.CutPrefix(part, "!"); strings.Contains(out, unwanted) == negated {
			s.Errorf("%s: want %q in:\n%s", line, part, out)
		}
	}
}

func (s shell) awaits(line, part string) {
	s.Helper()
	harness.Eventually(s.T, line+" said "+part, func() bool { return strings.Contains(s.run(line), part) })
}

func TestRefusals(t *testing.T) {
	s := newShell(t, pbs.Config{})
	s.EditQueue("stopped", func(q *pbs.Queue) { q.MaxQueued = 2 })
	for flags, want := range map[string]string{
		"-J 1-1": "exit 2", "-J 1,3": "exit 2", "-t 1-3": "exit 2", "-r n -J 1-2": "exit 2", "-N a/b": "illegal -N", "-o é": "illegal -o",
		"-d /": "invalid option", "-J 0-10000": "exit 3", "-q none": "exit 170", "-q small -l walltime=601": "exit 188",
		"-l select=1:ngpus=1": "exit 187", "-l mem=1.5gb": "exit 166", "-l walltime=1-00:00:00": "exit 166",
		"-l select=1 -l mem=1gb": "exit 5", "-q stopped -J 1-3": "exit 38", "-v UNSET": "exit 1", "-h -J 1-2:2": "[].head\nexit 0",
	} {
		s.says("qsub "+flags+" </dev/null", want+map[bool]string{true: "\n"}[strings.HasPrefix(want, "exit")])
	}
}

func TestWithoutHistory(t *testing.T) {
	s := newShell(t, pbs.Config{})
	s.says("qsub <<<true; qsub -h <<<true", "0.head\n1.head\n")
	s.awaits("qstat -f 0", "Unknown Job Id 0\nexit 153")
	s.says("qstat -x -f 1", "not configured", "exit 0", "!job_state")
	s.says("qselect -x", "not configured", "exit 0", "!1.head")
	s.says("qstat -E -f 0 1", "job_state = H", "exit 0", "!Unknown")
	s.says("qstat -f 0 1 1", "job_state = H", "exit 153")
	if calls := s.Calls(); calls[len(calls)-2].Connections != 1 || calls[len(calls)-1].Connections != 3 {
		t.Errorf("the connections of %v", calls[len(calls)-2:])
	}
	s.says(`qsub -J 1-2 <<<'[ $PBS_ARRAY_INDEX = 1 ] && exit 3; sleep 600'`, "2[].head")
	s.awaits("qstat -f '2[1]'", "job_state = X")
	s.says("qstat -f '2[1]'", "Exit_status = 1")
	s.says("qhold '2[2]'", "exit 156")
	s.says("qdel '2[1]'", "exit 55")
	s.SetHealth(pbs.Down)
	s.says("qstat -f -F json 1", `"pbs_server":"head"`, "exit 255", "!Jobs")
}

func TestHowJobsEnd(t *testing.T) {
	s := newShell(t, pbs.Config{History: true})
	s.says(`A=1 qsub -V -j oe -o out <<<'echo "$PWD $(umask) $A."; exit 3'; qsub -l walltime=1 <<<'sleep 600'; qsub <<<'sleep 600'; qdel 2`, "exit 0")
	for id, want := range []string{"Exit_status = 3", "Exit_status = -29", "substate = 91"} {
		s.awaits("qstat -x -f "+string(rune('0'+id)), want)
	}
	s.says("cat out", s.Home()+" 0077 .\n")
	s.says("qstat -f 0", "exit 35")
}

func TestDamagedJSON(t *testing.T) {
	s := newShell(t, pbs.Config{})
	for line, valid := range map[string]bool{"qsub": true, `qsub -v 'A=x\y'`: false, "qsub -v A=1.": false, "mkdir é; cd é; qsub": false} {
		out, _ := s.command("qstat -f -F json $(" + line + " -h </dev/null)").Output()
		if json.Valid(out) != valid || !strings.Contains(string(out), `"job_state":"H"`) {
			t.Errorf("after %s:\n%s", line, out)
		}
	}
}

func TestKilledQsub(t *testing.T) {
	s := newShell(t, pbs.Config{})
	s.SetHealth(pbs.Frozen)
	for i, flags := range []string{"-f -N direct", "-N background"} {
		qsub := s.command("exec qsub -h " + flags + " /dev/null")
		if err := qsub.Start(); err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, "qsub waited", func() bool { return len(s.Calls()) > i })
		_ = qsub.Process.Kill()
		_ = qsub.Wait()
	}
	s.SetHealth(pbs.Up)
	s.awaits("qstat", "background")
	s.says("qstat", "!direct")
}

func TestTorque(t *testing.T) {
	s := newShell(t, pbs.Config{Torque: true, History: true})
	s.says("qstat --version 2>&1 >/dev/null", "Version: ")
	s.says("qstat -f -F json", "invalid option")
	s.says("qsub -q none </dev/null", "exit 172")
	s.says(`qsub -h -N n -t 1,4 <<<'exit $PBS_ARRAYID'; qrls '0[4]'`, "0[].head\nexit 0")
	s.awaits("qstat -x '0[4]'", "<exit_status>4</exit_status>")
	s.says("qstat -t -f -1", "Job_Name = n-4", "job_state = C", "job_state = H", "!0[].head")
}
