package pbs

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/workflow"
)

// testdata holds the output of OpenPBS 23.06.06, less attributes that nothing reads.
// What stands for Torque's here follows its source.

// openPBS is the body of every command, after a test's own cases.
const openPBS = `
"qstat --version") echo 'pbs_version = 23.06.06' ;;
"qstat -B -f") cat server.txt ;;
"qstat -Q -f") cat queues.txt ;;
"pbsnodes -av") cat nodes.txt ;;
qstat*) cat jobs.txt ;;
`

// A fake is a cluster whose commands answer from the cases of a shell script.
type fake struct {
	Cluster
	t   *testing.T
	dir string
}

func newFake(t *testing.T, cases string) fake {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	script := "#!/bin/bash\ncd \"${0%/*}\"\ncall=\"${0##*/} $*\"\necho \"$call\" >> calls\ncase $call in\n" + cases + openPBS + "esac\n"
	for _, name := range (Cluster{}).Commands() {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700))
	}
	return fake{Cluster{Env: workflow.Environment{"PATH=" + dir + ":/usr/bin:/bin"}}, t, dir}
}

// expectCalls compares the calls that begin with any of the words, or with none all calls.
func (f fake) expectCalls(want string, words ...string) {
	f.t.Helper()
	log, _ := os.ReadFile(filepath.Join(f.dir, "calls"))
	calls := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(log)), "\n"), func(call string) bool {
		return words != nil && !slices.Contains(words, strings.Fields(call)[0])
	})
	equal(f.t, strings.Join(calls, "; "), want)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got\n%v\nwant\n%s", got, want)
	}
}

func me(t *testing.T) string {
	u, err := user.Current()
	must(t, err)
	return u.Username
}

func TestOnlyPBSCounts(t *testing.T) {
	for _, c := range []struct{ version, beside, want string }{
		{`echo 'pbs_version = 2022.1.1'`, "sbatch", "true PBS 2022.1.1"},
		{`printf 'Version: 6.1.3\nCommit: 0\n' >&2`, "", "true Torque 6.1.3"},
		{`exit 1`, "", "true "}, // it may answer later
		{`exit 2`, "sbatch", "false "},
		{`echo 'SGE 8.1.9' >&2; exit 1`, "qconf", "false "},
		{`echo 'another 1.0'`, "", "false "},
	} {
		f := newFake(t, `"qstat --version") `+c.version+" ;;")
		if c.beside != "" {
			must(t, os.Symlink("qsub", filepath.Join(f.dir, c.beside)))
		}
		version, _ := f.Version(t.Context())
		equal(t, fmt.Sprint(f.Present(), " ", version), c.want)
	}
}

func TestOffer(t *testing.T) {
	offer, err := newFake(t, "").Offer(t.Context())
	must(t, err)
	equal(t, offer.MaxArray, "10000")
	equal(t, offer.Queues, "[{workq true 0s [{3 8 0 4G}] } {short false 10m0s [{3 2 0 4G}] } {stopped false 0s [{3 8 0 4G}] it is not started} "+
		"{disabled false 0s [{3 8 0 4G}] } {route false 10m0s [{3 2 0 4G}] } {gpu false 0s [{1 8 2 4G}] }]")

	for nodes, want := range map[string]string{
		`sed 's/host = n3/host = n2/' nodes.txt`:                                                 "[{1 8 0 4G} {1 16 0 8G}]",
		`printf 'n1\n     state = free\n     np = 4\n     status = a=b,physmem=2097999kb,c\n\n'`: "[{1 4 0 2G}]",
	} {
		offer, err = newFake(t, "pbsnodes*) "+nodes+" ;;").Offer(t.Context())
		must(t, err)
		equal(t, offer.Queues[0].Nodes, want)
	}
	offer, err = newFake(t, "pbsnodes*) echo 'pbsnodes: Server has no node list' >&2; exit 1 ;;").Offer(t.Context())
	equal(t, fmt.Sprint(offer.Queues, err), "[] <nil>")
}
