package slurm

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/internal/interface/wrapper"
	"sluice/internal/workflow"
)

// List returns all of the user's jobs that the controller remembers, in one call
// for each cluster that has followed jobs.
func (c Cluster) List(ctx context.Context, followed []workflow.Handle) ([]workflow.Entry, error) {
	if len(followed) == 0 {
		followed = []workflow.Handle{{}}
	}
	return c.query(ctx, followed, func(c Cluster, _ []workflow.Handle) (string, error) {
		return c.squeue(ctx, "exit_code:0|,NodeList:0|,Reason:0|,Name:0")
	})
}

// Account returns what accounting knows of jobs that were submitted after since.
func (c Cluster) Account(ctx context.Context, jobs []workflow.Handle, since time.Time) ([]workflow.Entry, error) {
	const clockSkew = time.Hour
	return c.query(ctx, jobs, func(c Cluster, jobs []workflow.Handle) (string, error) {
		var ids []string
		for _, h := range jobs {
			ids = append(ids, h.BatchID)
		}
		slices.Sort(ids)
		ids = slices.Compact(ids)
		return c.run(ctx, "sacct", "--noheader", "--parsable2", "--allocations",
			fmt.Sprint("--starttime=now-", int((time.Since(since)+clockSkew).Seconds())),
			"--jobs="+strings.Join(ids[:min(len(ids), jobsPerCall)], ","), // the rest are asked about next time
			"--format=JobID,JobIDRaw,State,ExitCode,NodeList,Reason,JobName")
	})
}

// query joins the listings of the clusters that have the jobs.
func (c Cluster) query(ctx context.Context, jobs []workflow.Handle, ask func(Cluster, []workflow.Handle) (string, error)) (all []workflow.Entry, err error) {
	err = c.each(ctx, jobs, func(c Cluster, jobs []workflow.Handle) error {
		out, err := ask(c, jobs)
		if err != nil {
			return err
		}
		entries, err := parseEntries(out)
		for _, entry := range entries {
			entry.Handle.Cluster = c.remote
			all = append(all, entry)
		}
		return err
	})
	return all, err
}

// Free text comes last. Only a job that is not ours can have a bar in its name.
var entryLine = regexp.MustCompile(`^(\d+)(?:\+\d+)?(?:_\[?([\d,:%-]+)\]?)?\|\d+\|([A-Z_]+)[^|]*\|([\d:]*)\|([^|]*)\|(.*)\|([^|]*)$`)

var noNodes = []string{"", "(null)", "None assigned"}

func parseEntries(out string) ([]workflow.Entry, error) {
	var entries []workflow.Entry
	for line := range strings.Lines(out) {
		line = strings.TrimSpace(line)
		m := entryLine.FindStringSubmatch(line)
		if m == nil && strings.Contains(line, workflow.TokenMark) {
			return nil, fmt.Errorf("cannot read this line of Slurm's listing: %q", line)
		} else if m == nil {
			continue
		}
		_, token, _ := strings.Cut(m[7], workflow.TokenMark)
		entry := interpret(m[3], m[4], m[6])
		// Slurm cancels a job that it may not requeue when its node fails to launch it.
		entry.Unlaunched = m[3] == "CANCELLED" && strings.Trim(m[4], "0:") == "" && !slices.Contains(noNodes, m[5])
		entry.Waiting = m[3] == "PENDING"
		entry.Handle = workflow.Handle{Token: workflow.Token(token), BatchID: m[1], Array: m[2] != ""}
		for _, entry.Handle.Element = range elements(m[2]) {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// elements expands "4", "0-9:3" or "1,5-7%2". A job outside an array is element 0.
func elements(list string) []int {
	list, _, _ = strings.Cut(list, "%")
	var all []int
	for part := range strings.SplitSeq(list, ",") {
		first, last, step := 0, -1, 1
		_, _ = fmt.Sscanf(part, "%d-%d:%d", &first, &last, &step) // each part is optional
		for i := first; i <= max(first, last); i += max(step, 1) {
			all = append(all, i)
		}
	}
	return all
}

// interpret takes a state that it does not know as alive.
func interpret(state, exitCode, reason string) workflow.Entry {
	verdict := func(cause workflow.Cause, detail string) workflow.Entry {
		return workflow.Entry{Verdict: workflow.Outcome{Cause: cause, Detail: detail}}
	}
	switch state {
	case "PENDING":
		return queued(reason)
	case "REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD":
		return queued(state)
	case "RUNNING", "SIGNALING", "RESIZING":
		return workflow.Entry{Started: true}
	case "STOPPED", "SUSPENDED":
		return workflow.Entry{Started: true, Reason: "Slurm says " + state}
	case "COMPLETED":
		return verdict(workflow.Success, "")
	case "FAILED":
		return workflow.Entry{Verdict: failure(exitCode, reason)}
	case "OUT_OF_MEMORY":
		return verdict(workflow.OutOfMemory, "")
	case "TIMEOUT":
		return verdict(workflow.Timeout, "")
	case "CANCELLED":
		return verdict(workflow.Cancellation, "")
	case "DEADLINE":
		return verdict(workflow.Rejection, "Slurm could not meet its deadline")
	case "NODE_FAIL", "BOOT_FAIL", "PREEMPTED":
		return verdict(workflow.NodeFailure, "Slurm says "+state)
	}
	return workflow.Entry{Reason: "Slurm says " + state}
}

// failure reads CODE:SIGNAL, or the raw wait status that squeue gave before 23.02.
func failure(exitCode, reason string) workflow.Outcome {
	first, second, split := strings.Cut(exitCode, ":")
	code, _ := strconv.Atoi(first)
	signal, _ := strconv.Atoi(second)
	if !split {
		code, signal = code>>8&0xff, code&0x7f
	}
	const lastSignal = 31 // beyond, Slurm has put an error number there
	switch {
	case signal > 0 && signal <= lastSignal:
		return workflow.Outcome{Cause: workflow.Signal, Code: int32(signal)}
	case code > 0 && signal == 0:
		return wrapper.Exited(code)
	}
	return workflow.Outcome{Cause: workflow.CannotStart, Detail: "Slurm says FAILED, " + reason}
}
