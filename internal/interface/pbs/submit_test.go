package pbs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/internal/interface/command"
	"sluice/internal/workflow"
)

func TestDirectives(t *testing.T) {
	const common = "-S /bin/bash; -o /dev/null; -e /dev/null; -k n"
	wide := workflow.Submission{
		Label: "1st", Token: "t", Queue: "q", Account: `it's "a" \`, Tasks: make([]workflow.Task, 3),
		Resources: workflow.Resources{Nodes: 2, Cores: 4, GPUs: 1, Memory: 100 * workflow.MiB, Walltime: 30*time.Hour + time.Second},
	}
	raw := func(options ...workflow.Option) workflow.Submission {
		return workflow.Submission{Label: "a", Token: "t", Tasks: make([]workflow.Task, 1), Resources: workflow.Resources{Nodes: 2, Cores: 1}, Options: options}
	}
	for _, c := range []struct {
		torque bool
		s      workflow.Submission
		want   string
	}{
		{false, wide, `-N j1st.sluice-t; -J 0-2; -l select=2:ncpus=4:mem=100mb:ngpus=1; -l place=scatter; -c n; -l walltime=30:01:00; -q q; -A "it's "'"'"a"'"'" \"; ` + common + "; -m n"},
		{true, wide, `-N j1st.sluice-t; -t 0-2; -l nodes=2:ppn=4:gpus=1; -l mem=200mb; -l walltime=30:01:00; -q q; -A "it's "'"'"a"'"'" \"; -r n; ` + common + "; -m n"},
		{false, raw(workflow.Option{Name: "l nodes", Value: "2:ppn=8"}, workflow.Option{Name: "m", Value: "ae"}), "-N a.sluice-t; -c n; -r n; " + common + "; -l nodes=2:ppn=8; -m ae"},
		{
			false, raw(workflow.Option{Name: "l chunk", Value: "mpiprocs=1"}, workflow.Option{Name: "l place", Value: "free"}),
			"-N a.sluice-t; -l select=2:ncpus=1:mpiprocs=1; -c n; -r n; " + common + "; -m n; -l place=free",
		},
	} {
		head, _, _ := strings.Cut(flavour{torque: c.torque}.script(&c.s, longName(&c.s)), "\nexport")
		equal(t, strings.ReplaceAll(strings.TrimPrefix(head, "#!/bin/bash\n#PBS "), "\n#PBS ", "; "), c.want)
	}
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		torque bool
		code   int
		stderr string
		want   workflow.Answer
	}{
		{false, 162, "Connection refused\nqsub: cannot connect to server head (errno=15010)", workflow.Deferred},
		{false, 173, "qsub: Queue is not enabled", workflow.Deferred},
		{false, 171, "qsub: Invalid credential", workflow.Deferred},
		{false, 183, "qsub: Premature end of message", workflow.Unknown},
		{false, -1, "qsub: Unknown queue", workflow.Unknown},
		{false, 1, "something new", workflow.Unknown},
		{false, 38, "qsub: would exceed queue generic's per-user limit", workflow.Full},
		{false, 3, "qsub: Array job exceeds server or queue size limit", workflow.Full},
		{false, 187, "qsub: Unknown resource: ngpus", workflow.Rejected},
		{false, 5, `qsub: "-lresource=" cannot be used with "select" or "place", resource is: mem`, workflow.Rejected},
		{false, 32, "qsub: name a project", workflow.Rejected},
		{false, 32, "qsub: closed for maintenance", workflow.Deferred},
		{true, 32, "qsub: something new", workflow.Unknown},
		{true, 228, "qsub: submit error (Maximum number of jobs already in queue for user)", workflow.Full},
		{true, 190, "qsub: submit error (Job exceeds queue resource limits)", workflow.Rejected},
		{true, 185, "qsub: submit error (Batch protocol error)", workflow.Unknown},
	} {
		if r := (flavour{torque: c.torque}).receipt(command.Output{Stderr: c.stderr, Code: c.code}, errors.New(c.stderr)); r.Answer != c.want {
			t.Errorf("%q gave the answer %d, want %d", c.stderr, r.Answer, c.want)
		}
	}
	for stdout, want := range map[string]string{"Welcome\n7 days left\n9[].head.example.org\n": "9[].head.example.org", "1.head\n2.head\n": "", "": ""} {
		equal(t, flavour{}.receipt(command.Output{Stdout: stdout}, nil).BatchID, want)
	}
}

func TestSubmit(t *testing.T) {
	const fifteen = `qsub*) grep -qE '^#PBS -N [a-z].{,14}$' "${@: -1}" && echo 1.head || { printf 'qsub: illegal -N value\nusage: qsub' >&2; exit 2; } ;;`
	for cases, calls := range map[string]string{
		`qsub*) echo 1.head ;;`: "qsub -f %[1]s",
		`qsub*) echo 1.head ;; "qstat --version") echo 'Version: 6.1.3' >&2 ;;`: "qsub %[1]s",
		fifteen: "qsub -f %[1]s; qsub -f %[1]s",
	} {
		f := newFake(t, cases)
		s := workflow.Submission{Label: "a-long-label", Token: "t", Dir: f.dir, Folder: filepath.Join(f.dir, "run"), Tasks: make([]workflow.Task, 1)}
		s.Context.Env = workflow.Environment{f.Env[0], "SECRET=hunter"}
		equal(t, f.Submit(t.Context(), &s).BatchID, "1.head")
		f.expectCalls(fmt.Sprintf(calls, filepath.Join(s.Folder, "t.sh")), "qsub")
		info, err := os.Stat(filepath.Join(s.Folder, "environment"))
		must(t, err)
		equal(t, info.Mode(), "-rw-------")
		equal(t, strings.Contains(f.Script(&s), "hunter"), "false")
	}
}
