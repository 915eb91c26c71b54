package slurm

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"sluice/internal/interface/command"
	"sluice/internal/workflow"
)

func TestReceipt(t *testing.T) {
	const failed = "sbatch: error: Batch job submission failed: "
	const policy = failed + "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
	for _, c := range []struct {
		stdout, stderr string
		answer         workflow.Answer
		id             string
	}{
		{"17\n", "", workflow.Accepted, "17"},
		{"17;other\n", "", workflow.Accepted, "17other"},
		{"Submitted batch job 17 on cluster other\n", "", workflow.Accepted, "17other"},
		{"You have 3 days left\nSubmitted batch job 17\n", "", workflow.Accepted, "17"},
		{"2026\n17\n", "", workflow.Unknown, ""},
		{"", "", workflow.Unknown, ""},
		{"17\n", "Invalid account, said a site's wrapper", workflow.Unknown, ""},
		{"", failed + "Socket timed out on send/recv operation", workflow.Unknown, ""},
		{"", failed + "Unexpected message received", workflow.Unknown, ""},
		{"", failed + "Invalid authentication credential", workflow.Unknown, ""},
		{"", failed + "Unable to contact slurm controller (connect failure)", workflow.Deferred, ""},
		{"", "sbatch: error: AssocMaxSubmitJobLimit; " + policy, workflow.Full, ""},
		{"", "sbatch: error: QOSMaxWallDurationPerJobLimit; " + policy, workflow.Rejected, ""},
		{"", policy, workflow.Full, ""},
		{"", failed + "Invalid job array specification", workflow.Full, ""},
		{"", failed + "Invalid account or account/partition combination specified", workflow.Rejected, ""},
		{"", failed + "Requested time limit is invalid (missing or exceeds some limit)", workflow.Rejected, ""},
	} {
		var err error
		if c.stderr != "" {
			err = errors.New(c.stderr)
		}
		if got := receipt(c.stdout, err); got.Answer != c.answer || got.BatchID+got.Cluster != c.id {
			t.Errorf("%q, %q: got %+v", c.stdout, c.stderr, got)
		}
	}
}

func TestParseEntries(t *testing.T) {
	for line, want := range map[string]string{
		"5|5|RUNNING|0||None|a.sluice-t":                       "5 t started",
		"5_3|5|PENDING|0||a|b|a.sluice-t":                      "5_3 t Slurm says a|b",
		"5_[1,4-8:4%2]|5|PENDING|0:0||None|a.sluice-t":         "5_1 t; 5_4 t; 5_8 t",
		"5|5|FAILED|1792||NonZeroExitCode|a.sluice-t":          "5 t exit code 7",
		"5|5|FAILED|7:0||NonZeroExitCode|a.sluice-t":           "5 t exit code 7",
		"5|5|FAILED|9||JobLaunchFailure|a.sluice-t":            "5 t killed by signal 9",
		"5|5|FAILED|0:53||JobLaunchFailure|a.sluice-t":         "5 t could not start: Slurm says FAILED, JobLaunchFailure",
		"5|5|CANCELLED by 1000|0:0||None|a.sluice-t":           "5 t cancelled",
		"5|5|OUT_OF_MEMORY|0:125||None|a.sluice-t":             "5 t out of memory",
		"5|5|PREEMPTED|0||None|a.sluice-t":                     "5 t node failure: Slurm says PREEMPTED",
		"5|5|COMPLETING|0||None|a.sluice-t":                    "5 t Slurm says COMPLETING",
		"5|5|STOPPED|0||None|a.sluice-t":                       "5 t started Slurm says STOPPED",
		"5|5|CANCELLED|0|n1|None|a.sluice-t":                   "5 t unlaunched cancelled",
		"5|5|CANCELLED|15|n1|None|a.sluice-t":                  "5 t cancelled",
		"5|5|CANCELLED by 0|0:0|None assigned|None|a.sluice-t": "5 t cancelled",
		"5|5|NEW_STATE|0||None|a.sluice-t":                     "5 t Slurm says NEW_STATE",
		"Welcome\n6|5|RUNNING|0||None|my|odd\njob name\n ":     "6 started",
	} {
		entries, err := parseEntries(line)
		var got []string
		for _, e := range entries {
			started := map[bool]string{true: "started"}[e.Started] + map[bool]string{true: "unlaunched"}[e.Unlaunched]
			got = append(got, strings.Join(strings.Fields(fmt.Sprintln(e.Handle, e.Handle.Token, started, e.Reason, e.Verdict)), " "))
		}
		if err != nil || strings.Join(got, "; ") != want {
			t.Errorf("%q: got %q, %v; want %q", line, got, err, want)
		}
	}
	if _, err := parseEntries("5 batch a.sluice-t root R\n"); err == nil {
		t.Error("a line of ours in another format was passed over, which would make the job look absent")
	}
}

func TestParseOffer(t *testing.T) {
	got := parseConfig("AccountingStorageType   = accounting_storage/slurmdbd\nMaxArraySize            = 1001\nSchedulerParameters     = bf_continue,max_array_tasks=200\n")
	got.Queues = parsePartitions("cpu*|2-00:00:00|10|64|250000|(null)\ncpu*|2-00:00:00|2|128|1|(null)\n" +
		"gpu|30:00|4|48|500000|gpu:a100:4(S:0-1),gpu:3g.20gb:2,mps:100\nlong|infinite|1|8|1000|gpu:2\n")
	want := workflow.Offer{MaxArray: 200, Accounting: true, Queues: []workflow.Queue{
		{Name: "cpu", Default: true, MaxWalltime: 48 * time.Hour, Nodes: []workflow.NodeKind{{Count: 10, Cores: 64, Memory: 250000 * workflow.MiB}, {Count: 2, Cores: 128}}},
		{Name: "gpu", MaxWalltime: 30 * time.Minute, Nodes: []workflow.NodeKind{{Count: 4, Cores: 48, GPUs: 6, Memory: 500000 * workflow.MiB}}},
		{Name: "long", Nodes: []workflow.NodeKind{{Count: 1, Cores: 8, GPUs: 2, Memory: 1000 * workflow.MiB}}},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestClock(t *testing.T) {
	for d, want := range map[time.Duration]string{time.Second: "00:01:00", 90 * time.Minute: "01:30:00", 60 * time.Hour: "2-12:00:00"} {
		if got := clock(d); got != want {
			t.Errorf("%s: got %s, want %s", d, got, want)
		}
	}
}

func TestWhichWaitsNeedSomebody(t *testing.T) {
	for want, reasons := range map[[3]bool][]string{ // stuck, held, hopeless
		{true, true, false}:  {"JobHeldUser", "launch failed requeued held", "job requeued in held state", "user env retrieval failed requeued held"},
		{true, false, true}:  {"PartitionTimeLimit", "QOSMaxWallDurationPerJobLimit", "AssocMaxCpuPerNode", "QOSMinGRES", "MaxMemPerLimit"},
		{true, false, false}: {"JobHoldMaxRequeue", "PartitionDown", "PartitionInactive", "InvalidQOS", "AssocGrpBillingMinutes", "ReservationDeleted"},
		{}: {"None", "Priority", "BeginTime", "QOSMaxNodePerUserLimit", "QOSMaxJobsPerUserLimit", "AssocGrpCPURunMinutesLimit", "Reservation",
			"ReqNodeNotAvail, UnavailableNodes:n1", "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions"},
	} {
		for _, reason := range reasons {
			if e := interpret("PENDING", "0", reason); [3]bool{e.Stuck, e.Held, e.Hopeless} != want {
				t.Errorf("%s: got %+v", reason, e)
			}
		}
	}
}

func TestIDs(t *testing.T) {
	jobs := []workflow.Handle{{BatchID: "6"}}
	for _, e := range []int{0, 1, 2, 5, 7, 8} {
		jobs = append(jobs, workflow.Handle{BatchID: "7", Array: true, Element: e})
	}
	jobs = append(jobs, workflow.Handle{BatchID: "8", Array: true, Element: 9}, workflow.Handle{BatchID: "9"})
	if got, want := strings.Join(ids(jobs), " "), "6 7_[0-2,5,7-8] 8_[9] 9"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhichComplaintsAreFailures(t *testing.T) {
	const over = "1_0: Job has already finished\n1_1,5-7: No error\n"
	for stderr, fails := range map[string]bool{
		over + "Invalid job id specified for job 999\nslurm_suspend error: Invalid job id specified": false,
		"Notice: maintenance on Monday\n" + over:                                                     false,
		"scancel: error: Kill job error on job id 9: Invalid job id specified":                       false,
		over + "Socket timed out on send/recv operation for job 2":                                   true,
		over + "1_8-9: Invalid partition name specified":                                             true,
		"the site's wrapper broke":                                                                   true,
		"":                                                                                           true,
	} {
		if err := failed(command.Output{Stderr: stderr, Code: 1}, errors.New("exit status 1")); (err != nil) != fails {
			t.Errorf("%q: got %v", stderr, err)
		}
	}
	if failed(command.Output{Stderr: over, Code: -1}, errors.New("killed")) == nil {
		t.Error("a command that was cut short counted as done")
	}
}

func TestDroppedLines(t *testing.T) {
	for _, c := range []struct {
		waiting     []int
		other, want string
	}{
		{[]int{1, 3, 5, 7, 9, 11, 13}, "", "\n7_15|7|PENDING|x"},
		{[]int{0, 10, 20, 30, 40}, "7_1|8|PENDING|x\n", "\n7_50|7|PENDING|x"},
		{[]int{0, 10, 20, 30, 40}, "7_50|8|RUNNING|x\n", ""},
		{[]int{1, 3, 5, 7, 9}, "", ""},
		{[]int{1, 3, 5, 7, 9, 11, 14}, "", ""},
		{elements("0-20"), "", ""},
	} {
		listing := c.other
		for _, element := range c.waiting {
			listing += fmt.Sprintf("7_%d|7|PENDING|x\n", element)
		}
		if got := droppedLines(listing); got != c.want {
			t.Errorf("%v: got %q, want %q", c.waiting, got, c.want)
		}
	}
}
