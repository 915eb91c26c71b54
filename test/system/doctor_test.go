package system_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/test/cluster"
	"sluice/test/harness"
	"sluice/test/pbs"
)

// doctor returns a line for each finding, as in "ok job: it started on n1; FIX".
// It checks that the doctor has left nothing behind.
func doctor(t *testing.T, u *harness.User, code int, flags ...string) string {
	t.Helper()
	r := u.Try(append([]string{"doctor", "--json", "--site", u.Site}, flags...)...)
	var diagnosis struct {
		OK       bool
		Findings []struct{ Check, Verdict, Detail, Fix string }
	}
	if err := json.Unmarshal([]byte(r.Stdout), &diagnosis); err != nil || r.Code != code || diagnosis.OK != (code == 0) {
		t.Fatalf("doctor exited with %d, want %d\n%s%s", r.Code, code, r.Stdout, r.Stderr)
	}
	if left := u.Files(".sluice"); left != nil {
		t.Errorf("doctor left %q", left)
	}
	var lines strings.Builder
	for _, f := range diagnosis.Findings {
		fmt.Fprintf(&lines, "%s %s: %s; %s\n", f.Verdict, f.Check, f.Detail, f.Fix)
	}
	return lines.String()
}

func doctorsUser(t *testing.T) *harness.User {
	t.Parallel()
	return slurmUser(t, harness.Slurm(t))
}

func TestDoctorOnASoundSite(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, u *harness.User) {
		found := doctor(t, u, 0)
		contains(t, found, "ok settings", "ok state", "ok queues", "ok directory", "ok job")
		if u.Site != "local" {
			contains(t, found, "ok commands", "ok status", "ok submit", "ok shared_folder", "ok worker", "ok engine_port")
		}
		equal(t, "the number of other verdicts", strings.Count(found, "\n")-strings.Count("\n"+found, "\nok "), 0)
		left, _ := os.ReadDir(u.Dir)
		equal(t, "the number of things left in the directory", len(left), 0)
		contains(t, u.Exits(0, "status", "--json"), `"runs": []`)
		contains(t, u.Exits(0, "doctor", "--quick", "--site", u.Site), "skipped  job", "Found nothing that needs fixing; 1 check skipped")
	}
	t.Run("local", func(t *testing.T) { test(t, localUser(t)) })
	t.Run("slurm", func(t *testing.T) { test(t, doctorsUser(t)) })
	onEachPBS(t, test)
}

func TestDoctorOnThisHost(t *testing.T) {
	u := localUser(t)
	contains(t, u.Exits(2, "doctor", "--site", "nowhere"), `there is no site "nowhere"`)
	contains(t, u.Exits(2, "doctor", "--timeout", "30"), "ambiguous without a unit")
	u.Configure("[sites.local]\ncors = 2")
	contains(t, doctor(t, u, 1), "problem settings", "config.toml:2: unknown key sites.local.cors")
	u.Configure(`state_dir = "here"`)
	contains(t, doctor(t, u, 1), "problem engine", "not an absolute path")
	u.Configure("")

	u.Write("broken.sh", "echo no such module; exit 7")
	u.Env = append(u.Env, "BASH_ENV="+filepath.Join(u.Dir, "broken.sh"))
	contains(t, doctor(t, u, 1), "problem job: the test job failed: exit code 7 (no such module)")
}

func TestDoctorOnAFullDisk(t *testing.T) {
	u := localUser(t)
	mount(t, u.Dir, "mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs")
	contains(t, doctor(t, u, 0), "warning directory", "has only 1M free")
	u.Write("ballast", strings.Repeat("x", 1<<20))
	contains(t, doctor(t, u, 1), "problem directory", "no space left", "skipped job")
}

func TestDoctorOnSlurmsCommands(t *testing.T) {
	u := doctorsUser(t)
	u.Configure("[sites.slurm]\nqueue = \"short\"")
	contains(t, doctor(t, u, 0, "--quick"), "ok commands: Slurm 2", "batch: nodes 4, cores 8, memory 16000M, walltime 1d;", "walltime 10m, used unless a job names another")
	u.Configure("[sites.slurm]\nqueue = \"nope\"")
	contains(t, doctor(t, u, 1, "--quick"), `queue "nope"`, "its queues are batch, short", "[sites.slurm]")
	u.Configure("[sites.slurm]\noptions = [\"--constraint=nope\"]")
	contains(t, doctor(t, u, 1), "problem submit: the test job was rejected", "Invalid feature", "skipped engine_port")

	intercept(t, u, "sinfo", `[[ $1 == --version ]] || { echo "Access denied" >&2; exit 1; }`)
	contains(t, doctor(t, u, 0, "--quick"), "warning queues: the queues are unknown: Access denied")
	intercept(t, u, "sinfo", `exec $real "$@"`)
	intercept(t, u, "scontrol", `$real "$@" | sed s,accounting_storage/none,accounting_storage/slurmdbd,`)
	contains(t, doctor(t, u, 0, "--quick"), "warning accounting", "accounting storage is disabled")

	intercept(t, u, "squeue", `[[ $1 == --version ]] || sleep 600`)
	contains(t, doctor(t, u, 1, "--timeout", "10s"), "problem status", "squeue did not answer in time")
	intercept(t, u, "scancel", `echo "libslurm.so: cannot open" >&2; exit 127`)
	contains(t, doctor(t, u, 1), "problem commands", "scancel --version: libslurm.so: cannot open")
	u.Env = append(u.Env, "PATH="+filepath.Join(u.Dir, "bin"))
	contains(t, doctor(t, u, 1), "problem commands: not on the PATH: sbatch;")
}

func TestDoctorWithTheControllerDown(t *testing.T) {
	t.Parallel()
	c := harness.OwnSlurm(t)
	c.StopController()
	contains(t, doctor(t, slurmUser(t, c), 1), "ok commands", "problem status", "skipped job")
}

func TestDoctorOnAQueueThatIsDown(t *testing.T) {
	u, c := closedSlurm(t)
	contains(t, doctor(t, u, 1), "problem job: the test job will not start", "PartitionDown")
	equal(t, "the number of jobs left", len(queued(t, c, "%i")), 0)
}

func TestDoctorOnAFolderThatIsNotShared(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]string{
		"the node could not write":      `mount -t tmpfs tmpfs "$1"`,
		"its records did not come back": `mount --bind -o ro "$1" "$1"`,
	} {
		t.Run(want, func(t *testing.T) {
			needCommand(t, "unshare", "--mount", "true")
			// A cluster of its own, since the job has to start before the doctor gives up.
			t.Parallel()
			u := slurmUser(t, harness.OwnSlurm(t))
			u.Write("node.sh", `[[ $inside ]] || inside=1 exec unshare --mount bash -c '`+change+` && exec bash "$0"' "$0" "$PWD"`+"\n")
			intercept(t, u, "sbatch", `[[ $1 == --version ]] || sed -i '/^umask 077/r node.sh' "${@: -1}"; exec $real "$@"`)
			contains(t, doctor(t, u, 1, "--timeout", "15s"), "problem shared_folder", want, "mount at the same path", "skipped worker")
		})
	}
}

func TestDoctorOnPilotsThatCannotWork(t *testing.T) {
	t.Parallel()
	taken := closedDoor(t)
	for check, harm := range map[string]string{
		"engine_port": `echo ` + taken + ` > "$folder/worker.address"`,
		"worker":      `echo 'for another processor' > "$(echo "$folder"/sluice-*)"`,
	} {
		t.Run(check, func(t *testing.T) {
			u := doctorsUser(t)
			intercept(t, u, "sbatch", `[[ $1 == --version ]] || { folder=$(dirname "${@: -1}"); `+harm+`; }; exec $real "$@"`)
			contains(t, doctor(t, u, 0), "ok shared_folder", "warning "+check, "jobs will run direct")
		})
	}
	t.Run("port in use", func(t *testing.T) {
		u := doctorsUser(t)
		u.Env = append(u.Env, "SLUICE_LISTEN="+taken)
		contains(t, doctor(t, u, 0), "ok shared_folder", "warning engine_port", "address already in use", "skipped worker")
	})
	t.Run("range in use", func(t *testing.T) {
		u := doctorsUser(t)
		u.Env = append(u.Env, "SLUICE_LISTEN=")
		_, port, _ := strings.Cut(taken, ":")
		u.Configure(`listen = "` + taken + "-" + port + `"`)
		contains(t, doctor(t, u, 0), "warning engine_port", "every port of "+taken, "listen in config.toml")
	})
}

func TestDoctorCancelsItsJob(t *testing.T) {
	u := doctorsUser(t)
	// The shared cluster has other tests' jobs, so these are known by their ids.
	intercept(t, u, "sbatch", `[[ $1 == --version ]] && exec $real "$@"; $real --begin=now+3600 "$@" | tee -a ids; [[ ! -e unsure ]]`)
	queued := func() bool {
		squeue := exec.Command("squeue", "--noheader", "--jobs="+strings.Join(strings.Fields(u.Read("ids")), ","))
		squeue.Env = slices.Concat(os.Environ(), u.Env)
		out, err := squeue.Output()
		must(t, err)
		return len(out) > 0
	}
	contains(t, doctor(t, u, 0, "--timeout", "10s"), "warning job: the test job did not start within 10s", "BeginTime")
	equal(t, "after the timeout, queued", queued(), false)

	u.Write("unsure", "")
	contains(t, doctor(t, u, 1), "problem submit")
	equal(t, "after a failure that followed acceptance, queued", queued(), false)
	must(t, os.Remove(filepath.Join(u.Dir, "unsure")))

	cmd := u.Command(t.Context(), "doctor", "--site", "slurm")
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	lines := bufio.NewScanner(stdout)
	awaitSubmission := func() {
		for lines.Scan() {
			if strings.Contains(lines.Text(), "waiting for it") {
				break
			}
		}
		equal(t, "while it waits, queued", queued(), true)
	}
	awaitSubmission()
	u.KillEngine()
	awaitSubmission()
	must(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait() // the code says more
	equal(t, "the exit code", cmd.ProcessState.ExitCode(), 130)
	harness.Eventually(t, "the jobs of both engines were gone", func() bool { return !queued() && u.Files(".sluice") == nil })
}

func TestDoctorCancelsAJobThatHasStarted(t *testing.T) {
	u := doctorsUser(t)
	intercept(t, u, "sbatch", `[[ $1 == --version ]] || echo 'echo $$ >pid; exec sleep 600' >"$(echo "$(dirname "${@: -1}")"/sluice-*)"; exec $real "$@"`)
	cmd := u.Command(t.Context(), "doctor", "--site", "slurm")
	must(t, cmd.Start())
	pids := pidsIn(t, u.AwaitFile("pid"))
	must(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait() // as above
	awaitDeath(t, pids)
	harness.Eventually(t, "the doctor's folder was gone", func() bool {
		_, err := os.Stat(filepath.Join(u.Dir, ".sluice"))
		return err != nil
	})
}

func TestDoctorOnAPBSInTrouble(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]pbs.Config{"pbs": withoutHistory, "torque": torque} {
		t.Run(name, func(t *testing.T) {
			u, server := standInUser(t, config)
			u.Configure("[sites.pbs]\npoll_interval = \"2s\"\nqueue = \"stopped\"")
			contains(t, doctor(t, u, 1), "problem job: the test job will not start")
			left, err := exec.Command(filepath.Join(server.Bin(), "qstat"), "-f").CombinedOutput()
			if err != nil || strings.Contains(string(left), "job_state = Q") {
				t.Errorf("afterwards, qstat says %v\n%s", err, left)
			}
			server.SetHealth(pbs.Down)
			contains(t, doctor(t, u, 1), "ok commands", "problem status")
		})
	}
}

func accountingShowsToTheDoctor(t *testing.T, u *harness.User, _ *cluster.Cluster) {
	u.Configure(briskPolling + `account = "nope"`)
	contains(t, doctor(t, u, 1), "ok accounting", "problem submit: the test job was rejected", "Invalid account")
}
