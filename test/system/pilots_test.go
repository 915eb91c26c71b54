package system_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	pb "sluice/api/sluice/v1"
	"sluice/internal/interface/certs"
	"sluice/test/cluster"
	"sluice/test/harness"
)

// autoUser has the default packing, on the shared cluster.
func autoUser(t *testing.T) *harness.User {
	u := packedUser(t, harness.Slurm)
	u.Pack = "auto"
	return u
}

// aloneUser has the default packing, on a cluster that it may disturb or count on.
func aloneUser(t *testing.T) (*harness.User, *cluster.Cluster) {
	t.Parallel()
	c := harness.OwnSlurm(t)
	u := slurmUser(t, c)
	u.Pack = "auto"
	return u, c
}

func slurm(t *testing.T, c *cluster.Cluster, argv ...string) string {
	t.Helper()
	out, err := c.Run(argv[0], argv[1:]...)
	must(t, err)
	return out
}

func awaitEmptyQueue(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	harness.Eventually(t, "Slurm's queue was empty", func() bool { return slurm(t, c, "squeue", "--noheader") == "" })
}

func pilotOf(t *testing.T, u *harness.User, run, id string) string {
	t.Helper()
	last := u.Jobs(run)[id].Last
	equal(t, "that "+id+" is packed", last.Packed, true)
	return last.BatchID
}

func TestWhatIsPacked(t *testing.T) {
	u := autoUser(t)
	const identity = `env | grep -E '^(SLURM|PBS)' | grep -v ^SLURM_CONF= > "$SLUICE_JOB" || true`
	elements := job(`id="short" walltime="1m"`, identity) + job(`id="estimated" estimate="1s" walltime="5h"`, identity) +
		job(`id="elsewhere" walltime="1m" account="other"`, "true") +
		job(`id="long" walltime="5h"`, ": long") + job(`id="unknown"`, ": unknown") + job(`id="wide" nodes="2" walltime="1m"`, "true") +
		job(`id="tasks" walltime="1m"`, "srun true") + `<job id="raw" walltime="1m"><slurm option="comment" value="x"/><command>true</command></job>`
	// The second run has the first one's runtimes.
	for _, want := range []string{"elsewhere estimated short", "elsewhere estimated long short unknown"} {
		run := u.Submit(elements)
		u.Exits(0, "wait", run)
		for id, job := range u.Jobs(run) {
			equal(t, "that "+id+" is packed", job.Last.Packed, strings.Contains(want, id))
		}
		equal(t, "the batch variables of a packed job", u.Read("short")+u.Read("estimated"), "")
		if pilotOf(t, u, run, "short") == pilotOf(t, u, run, "elsewhere") {
			t.Error("two accounts shared a pilot")
		}
		contains(t, u.Exits(0, "status", run), "allocated", "used")
	}
}

func TestRunsShareAPilot(t *testing.T) {
	u := autoUser(t)
	first := u.Submit(job(`id="holds" walltime="5m"`, "echo > here; "+gate("go")) + job(`id="frees" walltime="5m"`, "true"))
	u.AwaitFile("here")
	firstDir := u.Dir
	u.Env, u.Dir = append(u.Env, "MINE=second"), t.TempDir()
	second := u.Submit(job(`id="j" walltime="5m"`, `echo "$MINE" | tee here; `+gate("go"))+
		`<foreach var="i" range="1..2500">`+job(`id="${i}" after="j" walltime="1m"`, ":")+`</foreach>`, "--max-jobs", "2")
	equal(t, "its variable", u.AwaitFile("here"), "second")
	equal(t, "the second run's pilot", pilotOf(t, u, second, "j"), pilotOf(t, u, first, "holds"))

	// The pilot goes on, through a new journal and a new engine, without its directory.
	must(t, os.WriteFile(filepath.Join(firstDir, "go"), nil, 0o600))
	u.Exits(0, "wait", first)
	harness.Eventually(t, "the directory was deleted", func() bool { return os.RemoveAll(firstDir) == nil })
	u.KillEngine()
	u.Write("go", "")
	u.Exits(0, "wait", second)
	for id, job := range u.Jobs(second) {
		equal(t, "the attempts of "+id, job.Attempts, 1)
	}
}

func TestPilotsFollowTheWork(t *testing.T) {
	u, c := aloneUser(t)
	u.Configure("")
	intercept(t, u, "sbatch", `echo >> "$here/calls"; exec $real "$@"`)
	const crowd = `echo >> "$stage"; until [ "$(wc -l < "$stage")" -ge 32 ]; do sleep 0.3; done`
	stage := func(name, after string) string {
		return fmt.Sprintf(`<foreach var="stage" values="%s"><foreach var="i" range="1..200">%s</foreach></foreach>`, name, job(`id="${stage}-${i}" walltime="5m" `+after, crowd))
	}
	run := u.Submit(stage("early", "") + job(`id="long" after="early-*" walltime="5h"`, "echo > here; "+gate("go")) + stage("late", `after="long"`))
	u.AwaitFile("here")
	harness.Eventually(t, "the idle pilots were given back", func() bool { return !strings.Contains(slurm(t, c, "squeue", "--format=%j"), "pilot") })
	u.Write("go", "")
	u.Exits(0, "wait", run)
	awaitEmptyQueue(t, c)
	if calls := len(u.Read("calls")); calls > 10 {
		t.Errorf("%d submissions", calls)
	}
}

func TestQueuedPilotsAreCancelled(t *testing.T) {
	u, c := aloneUser(t)
	slurm(t, c, "scontrol", "update", "nodename=n[2-4]", "state=drain", "reason=test")
	elements, ids := fan(100)
	run := u.Submit(`<defaults walltime="1m"/>` + elements + job(`id="last" after="j*"`, "echo > here; "+gate("go")))
	u.AwaitFile("here")
	harness.Eventually(t, "no pilot was queued", func() bool { return slurm(t, c, "squeue", "--noheader", "--states=pending") == "" })
	u.Write("go", "")
	u.Exits(0, "wait", run)
	ranOnce(t, u, run, ids)

	slurm(t, c, "scontrol", "update", "nodename=n1", "state=drain", "reason=test")
	run = u.Submit(job(`id="j" walltime="1m"`, "true"))
	harness.Eventually(t, "the job had Slurm's reason", func() bool { return strings.Contains(u.Jobs(run)["j"].Reason, "Slurm says") })
	contains(t, u.Jobs(run)["j"].Reason, "waits for a pilot")
	u.Exits(0, "cancel", run)
	awaitEmptyQueue(t, c)
}

func TestPilotOfSeveralNodes(t *testing.T) {
	u, _ := aloneUser(t)
	u.Configure(briskPolling + "pilot_nodes = 2\nmax_pilot_nodes = 2\n")
	run := u.Submit(`<foreach var="i" range="1..8">` + job(`id="${i}" walltime="2m"`, `echo "$PPID" >> workers; until [ "$(wc -l < workers)" = 8 ]; do sleep 0.2; done`) + `</foreach>`)
	u.Exits(0, "wait", run)
	workers := map[int]bool{}
	for i, pid := range pidsIn(t, u.Read("workers")) {
		workers[pid] = true
		equal(t, "a job's pilot", pilotOf(t, u, run, fmt.Sprint(i+1)), pilotOf(t, u, run, "1"))
	}
	equal(t, "the number of workers", len(workers), 2)
}

func TestPilotIsLost(t *testing.T) {
	for name, harm := range map[string]func(t *testing.T, c *cluster.Cluster, pilot string, worker int){
		"cancelled": func(t *testing.T, c *cluster.Cluster, pilot string, _ int) { slurm(t, c, "scancel", pilot) },
		"out of time": func(t *testing.T, c *cluster.Cluster, pilot string, _ int) {
			slurm(t, c, "scontrol", "update", "jobid="+pilot, "timelimit=1")
		},
		"preempted": func(t *testing.T, c *cluster.Cluster, pilot string, _ int) {
			node := slurm(t, c, "squeue", "--noheader", "--format=%N", "--jobs="+pilot)
			slurm(t, c, "sbatch", "--partition=urgent", "--exclusive", "--nodelist="+node, "--output=/dev/null", "--wrap=true")
		},
		"node down": func(t *testing.T, c *cluster.Cluster, pilot string, _ int) {
			slurm(t, c, "scontrol", "update", "nodename="+slurm(t, c, "squeue", "--noheader", "--format=%N", "--jobs="+pilot), "state=down", "reason=test")
		},
		"worker killed": func(t *testing.T, _ *cluster.Cluster, _ string, worker int) {
			must(t, syscall.Kill(worker, syscall.SIGKILL))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.OwnSlurm(t, "PreemptType=preempt/partition_prio", "PreemptMode=cancel", "PartitionName=urgent Nodes=ALL PriorityTier=9")
			u := slurmUser(t, c)
			u.Pack = "auto"
			// The first attempt claims success when it is told to stop.
			const command = `[ "$SLUICE_ATTEMPT" = 1 ] || exit 0; trap 'exit 0' TERM; sleep 2; echo $PPID > "$SLUICE_JOB"; sleep 600 & wait`
			run := u.Submit(job(`id="done" walltime="5m"`, "echo once >> ledger") + job(`id="sturdy" walltime="5m"`, command) +
				job(`id="late" estimate="100ms"`, command) + job(`id="fragile" walltime="5m" restartable="false"`, command))
			worker := pidsIn(t, u.AwaitFile("sturdy")+" "+u.AwaitFile("late")+" "+u.AwaitFile("fragile"))[0]
			harm(t, c, pilotOf(t, u, run, "sturdy"), worker)
			u.Exits(1, "wait", run)
			u.Expect(run, map[string]string{"done": "succeeded 1 success", "sturdy": "succeeded 2 success", "late": "succeeded 2 success", "fragile": "failed 1 node_failure"})
			equal(t, "the ledger", u.Read("ledger"), "once\n")
			pilotOf(t, u, run, "sturdy")
			equal(t, "that the job which outlasted its pilot is packed again", u.Jobs(run)["late"].Last.Packed, false)
		})
	}
}

func TestCutOffWorkerKeepsItsJobs(t *testing.T) {
	u := autoUser(t)
	run := u.Submit(job(`id="j" walltime="5m"`, "echo $PPID >> ledger; "+gate("go")))
	worker := pidsIn(t, u.AwaitFile("ledger"))[0]
	must(t, syscall.Kill(worker, syscall.SIGSTOP))
	harness.Eventually(t, "the engine noticed", func() bool { return strings.Contains(u.Jobs(run)["j"].Reason, "out of reach") })
	u.Exits(0, "wait", u.Submit(job(`id="other" walltime="1m"`, "true")))
	must(t, syscall.Kill(worker, syscall.SIGCONT))
	u.Write("go", "")
	u.Exits(0, "wait", run)
	u.Expect(run, map[string]string{"j": "succeeded 1 success"})
}

func TestWorkerLeavesWithoutAnEngine(t *testing.T) {
	u, c := aloneUser(t)
	run := u.Submit(job(`id="good" walltime="5m"`, "echo >> good; "+gate("go")) + job(`id="bad" walltime="5m"`, "echo >> bad; "+gate("go")+"; exit 3") +
		job(`id="next" after="good" walltime="1m"`, "true"))
	u.AwaitFile("good")
	u.AwaitFile("bad")
	u.Exits(0, "stop")
	u.Write("go", "")
	awaitEmptyQueue(t, c)
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"good": "succeeded 1 success", "bad": "failed 1 exit_code", "next": "succeeded 1 success"})
	pilotOf(t, u, run, "next")
}

func TestUpgradeUnderPilots(t *testing.T) {
	u, c := aloneUser(t)
	installed := filepath.Join(u.Home, "sluice")
	install := func(suffix string) {
		must(t, exec.Command("sh", "-c", `{ cat "$1"; printf %s "$3"; } > "$2.new" && chmod +x "$2.new" && mv "$2.new" "$2"`, "sh", harness.Binary(t), installed, suffix).Run())
	}
	install("")
	u.Prefix = []string{"sh", "-c", `shift; exec "$0" "$@"`, installed}
	slurm(t, c, "scontrol", "update", "nodename=n[2-4]", "state=drain", "reason=test")
	u.Configure("[sites.slurm]\n")
	// They can only end once a pilot from before the upgrade has joined the first.
	run := u.Submit(`<foreach var="i" range="1..16">` + job(`id="j${i}" walltime="5m"`,
		`readlink /proc/$PPID/exe >> programs; echo "$SLUICE_JOB" >> ledger; until [ "$(wc -l < ledger)" = 16 ]; do sleep 0.3; done`) + `</foreach>`)
	u.AwaitFile("ledger")
	install("another version")
	u.Exits(0, "stop")
	u.Exits(0, "status")
	slurm(t, c, "scontrol", "update", "nodename=n[2-4]", "state=resume")
	u.Exits(0, "wait", run)
	_, ids := fan(16)
	ranOnce(t, u, run, ids)
	first, _, _ := strings.Cut(u.Read("programs"), "\n")
	equal(t, "the jobs under the first pilots' copy of the program", strings.Count(u.Read("programs"), first), 16)
}

// closedDoor is an address that hangs up on every caller.
func closedDoor(t *testing.T) string {
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { closed.Close() })
	go func() {
		for conn, err := closed.Accept(); err == nil; conn, err = closed.Accept() {
			conn.Close()
		}
	}()
	return closed.Addr().String()
}

func TestPilotsThatCannotWork(t *testing.T) {
	for want, harm := range map[string]string{
		"cannot reach the engine": `echo ` + closedDoor(t) + ` > "$folder/worker.address"`,
		"cannot run":              `echo 'for another processor' > "$(echo "$folder"/sluice-*)"`,
		"rejected":                `echo "sbatch: error: QOSMaxWallDurationPerJobLimit" >&2; exit 1`,
	} {
		t.Run(want, func(t *testing.T) {
			u := autoUser(t)
			intercept(t, u, "sbatch", `folder=$(dirname "${@: -1}"); if [[ $folder == */pilot-* ]]; then `+harm+`; fi; exec $real "$@"`)
			elements, ids := fan(3)
			run := u.Submit(`<defaults walltime="1m"/>` + elements)
			contains(t, u.Exits(0, "wait", run), "run direct", want)
			ranOnce(t, u, run, ids)
		})
	}
}

func TestOnlyPilotsGetIn(t *testing.T) {
	u := autoUser(t)
	run := u.Submit(job(`id="j" walltime="5m"`, "echo > here; "+gate("go")))
	u.AwaitFile("here")
	port, err := os.ReadFile(filepath.Join(u.Home, "engine.port"))
	must(t, err)
	clientOf := func(authority, name string) *tls.Config {
		a, err := certs.Load(authority)
		must(t, err)
		bundle, err := a.Issue(name)
		must(t, err)
		config, err := certs.Client(bundle)
		must(t, err)
		return config
	}
	attach := func(with credentials.TransportCredentials) (pb.Dispatch_AttachClient, error) {
		conn, err := grpc.NewClient("127.0.0.1:"+string(port), grpc.WithTransportCredentials(with))
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		stream, err := pb.NewDispatchClient(conn).Attach(t.Context())
		if err == nil {
			_ = stream.Send(&pb.Reports{Version: 1})
			_, err = stream.Header()
		}
		return stream, err
	}
	retired := clientOf(filepath.Join(u.Home, "engine.pem"), "pilot-long-gone")
	anonymous, foreign := retired.Clone(), retired.Clone()
	anonymous.Certificates, foreign.Certificates = nil, clientOf(filepath.Join(t.TempDir(), "other.pem"), "pilot").Certificates
	for name, with := range map[string]credentials.TransportCredentials{
		"no TLS": insecure.NewCredentials(), "no certificate": credentials.NewTLS(anonymous), "another engine's": credentials.NewTLS(foreign),
	} {
		stream, err := attach(with)
		if err == nil {
			_, err = stream.Recv()
		}
		equal(t, "the code with "+name, status.Code(err), codes.Unavailable)
	}
	stream, err := attach(credentials.NewTLS(retired))
	must(t, err)
	for orders := new(pb.Orders); !orders.Leave; {
		orders, err = stream.Recv()
		must(t, err)
		equal(t, "what a pilot that is over was sent", len(orders.Contexts)+len(orders.Start), 0)
	}
	u.Write("go", "")
	u.Exits(0, "wait", run)
}
