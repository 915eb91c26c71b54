package pbs

import (
	"fmt"
	"strings"
	"testing"

	"sluice/internal/workflow"
)

var (
	held  = workflow.Handle{Token: "held", BatchID: "11.head"}
	array = workflow.Handle{Token: "array", BatchID: "15[].head"}
)

func describe(entries []workflow.Entry) string {
	var lines []string
	for _, e := range entries {
		words := []string{e.Handle.String(), string(e.Handle.Token), e.Verdict.String()}
		for i, set := range []bool{e.Started, e.Held, e.Stuck, e.Hopeless} {
			if set {
				words = append(words, []string{"started", "held", "stuck", "hopeless"}[i])
			}
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(append(words, e.Reason), " ")), " "))
	}
	return strings.Join(lines, "\n")
}

func TestList(t *testing.T) {
	f := newFake(t, "")
	entries, err := f.List(t.Context(), []workflow.Handle{array, held})
	must(t, err)
	equal(t, describe(entries), `5.head success succeeded
6.head code exit code 3
7.head signal killed by signal 9
8.head timeout timeout
9.head killed cancelled
10.head unrun cancelled
11.head held held stuck PBS says that its owner holds it
12.head hopeless stuck hopeless PBS says Can Never Run: Insufficient amount of resource: ncpus (R: 99 A: 24 T: 24)
13.head stopped stuck PBS says Not Running: Queue not started.
14.head routed started
15[0].head array exit code 3
15[1].head array started
15[2].head array held stuck PBS says that its owner holds it
15[4].head array held stuck PBS says that its owner holds it`)
	f.expectCalls("qstat --version; qstat -B -f; qstat -f -w -t -E -x 11.head 15[].head")
}

func TestListWithoutHistoryOrID(t *testing.T) {
	f := newFake(t, `"qstat -B -f") grep -v history server.txt ;; qselect*) printf 'Welcome\n11.head\n15[].head\n' ;;`)
	_, err := f.List(t.Context(), []workflow.Handle{{Token: "array"}, held, {Token: "lost"}})
	must(t, err)
	f.expectCalls("qstat --version; qstat -B -f; qselect -u " + me(t) + "; qstat -f -w -t -E 11.head 15[].head")
}

func TestAListingIsWholeOrAnError(t *testing.T) {
	for answer, fails := range map[string]bool{
		`echo 'qstat: PBS is not configured to maintain job history 11.head' >&2`:                       true,
		`printf 'Connection refused\nqstat: cannot connect to server head (errno=15010)' >&2; exit 255`: true,
		`printf 'qstat: Unknown Job Id 1.head\npbs_iff: all reserved ports in use' >&2; exit 153`:       true,
		`echo 'qstat: Unknown Job Id 1.head' >&2; kill -KILL $$`:                                        true,
		`head -n 16 jobs.txt`:         true,
		`grep -av job_state jobs.txt`: true,
		`exit 1`:                      true,
		`echo 'qstat: Unknown Job Id 11.head' >&2; exit 153`:  false,
		`echo 'qstat: 11.head Job has finished' >&2; exit 35`: false,
		`echo Welcome | tee /dev/stderr; cat jobs.txt`:        false,
	} {
		if _, err := newFake(t, `"qstat -f"*) `+answer+" ;;").List(t.Context(), []workflow.Handle{held}); (err != nil) != fails {
			t.Errorf("%s gave the error %v", answer, err)
		}
	}
}

func TestStates(t *testing.T) {
	const own = "Job_Name = a.sluice-t, "
	for _, c := range []struct {
		torque               bool
		id, attributes, want string
	}{
		{false, "1", own + "job_state = M, substate = 94, queue = q@other", "1 t PBS has moved it to q@other"},
		{false, "1", own + "job_state = M, substate = 92", ""},
		{false, "1", own + "job_state = R, substate = 41", "1 t"},
		{false, "1", own + "job_state = E, substate = 51, Exit_status = 1", "1 t started"},
		{false, "1", own + "job_state = H, Hold_Types = s, Exit_status = -3, comment = too many", "1 t stuck PBS holds it, and only an operator can release it: too many"},
		{false, "1", own + "job_state = F, substate = 92", "1 t rejected: PBS dropped it"},
		{false, "1", own + "job_state = F, substate = 93, Exit_status = -27", "1 t out of memory"},
		{false, "1", own + "job_state = F, substate = 93, Exit_status = -11", "1 t node failure: PBS gave it the exit status -11"},
		{false, "1", own + "job_state = F, substate = 93, Exit_status = -1", "1 t could not start: PBS gave it the exit status -1"},
		{false, "1", "Job_Name = " + shortName("t") + ", job_state = Q", "1 t"},
		{false, "1", "Job_Name = renamed, Job_Owner = me@head, job_state = Q", "1"},
		{false, "1", "Job_Name = theirs, Job_Owner = bob@head, job_state = Q", ""},
		{true, "1[2].s", "Job_Name = a.sluice-t-2, job_state = C, exit_status = -11", "1[2].s t timeout"},
		{true, "1[2].s", "Job_Name = a.sluice-t-2, job_state = H, Hold_Types = a", "1[2].s t"},
		{true, "1", own + "job_state = C", "1 t cancelled"},
		{true, "1", own + "job_state = C, exit_status = 271", "1 t killed by signal 15"},
	} {
		text := fmt.Sprintf("Job Id: %s\n    %s\n\n", c.id, strings.ReplaceAll(c.attributes, ", ", "\n    "))
		jobs, err := flavour{torque: c.torque}.jobs(parseRecords(text, jobHeading), tokensOf([]workflow.Handle{{Token: "t"}}), "me")
		must(t, err)
		equal(t, describe(entriesOf(jobs)), c.want)
	}
}
