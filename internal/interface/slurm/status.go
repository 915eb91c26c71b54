package slurm

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/internal/interface/wrapper"
	"sluice/internal/workflow"
)

// List returns all of the user's jobs that the controller remembers, in one call.
func (c Cluster) List(ctx context.Context, _ []workflow.Handle) ([]workflow.Entry, error) {
	out, err := c.run(ctx, "squeue", "--noheader", "--all", "--array", "--states=all",
		fmt.Sprint("--user=", os.Getuid()), "--Format=JobArrayID:0|,State:0|,exit_code:0|,Reason:0|,Name:0")
	if err != nil {
		return nil, err
	}
	return parseEntries(out)
}

// Account returns what accounting knows of jobs that were submitted after since.
func (c Cluster) Account(ctx context.Context, jobs []workflow.Handle, since time.Time) ([]workflow.Entry, error) {
	const clockSkew = time.Hour
	var ids []string
	for _, h := range jobs {
		ids = append(ids, h.BatchID)
	}
	slices.Sort(ids)
	out, err := c.run(ctx, "sacct", "--noheader", "--parsable2", "--allocations",
		fmt.Sprint("--starttime=now-", int((time.Since(since)+clockSkew).Seconds())),
		"--jobs="+strings.Join(slices.Compact(ids), ","), "--format=JobID,State,ExitCode,Reason,JobName")
	if err != nil {
		return nil, err
	}
	return parseEntries(out)
}

// Free text comes last. Only a job that is not ours can have a bar in its name.
var entryLine = regexp.MustCompile(`^(\d+)(?:\+\d+)?(?:_\[?([\d,:%-]+)\]?)?\|([A-Z_]+)[^|]*\|([\d:]*)\|(.*)\|([^|]*)$`)

func parseEntries(out string) ([]workflow.Entry, error) {
	var entries []workflow.Entry
	for line := range strings.Lines(out) {
		line = strings.TrimSpace(line)
		m := entryLine.FindStringSubmatch(line)
		if m == nil && strings.Contains(line, tokenMark) {
			return nil, fmt.Errorf("cannot read this line of Slurm's listing: %q", line)
		} else if m == nil {
			continue
		}
		_, token, _ := strings.Cut(m[6], tokenMark)
		entry := interpret(m[3], m[4], m[5])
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

var overLimit = regexp.MustCompile(`Max\w*Per(Job|Node)|^QOSMin|^Partition(Time|Node)Limit|^BadConstraints`)

// interpret takes a state that it does not know as alive.
func interpret(state, exitCode, reason string) workflow.Entry {
	verdict := func(cause workflow.Cause, detail string) workflow.Entry {
		return workflow.Entry{Verdict: workflow.Outcome{Cause: cause, Detail: detail}}
	}
	switch state {
	case "PENDING":
		if reason == "None" || reason == "" {
			return workflow.Entry{}
		}
		return workflow.Entry{Reason: "Slurm says " + strings.ToValidUTF8(reason, "?"), Hopeless: overLimit.MatchString(reason)}
	case "RUNNING":
		return workflow.Entry{Started: true}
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
	case code == wrapper.CannotClaim:
		return workflow.Outcome{Cause: workflow.CannotStart, Detail: "the node could not write to .sluice in the run's directory, which must be shared with it and not full"}
	case signal > 0 && signal <= lastSignal:
		return workflow.Outcome{Cause: workflow.Signal, Code: int32(signal)}
	case code > 0 && signal == 0:
		return workflow.Exited(code)
	}
	return workflow.Outcome{Cause: workflow.CannotStart, Detail: "Slurm says FAILED, " + reason}
}
