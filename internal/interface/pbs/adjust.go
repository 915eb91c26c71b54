package pbs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"sluice/internal/workflow"
)

// Adjust makes one change to many jobs. OpenPBS cannot change an element of an array,
// and neither system moves an array that has begun, so those are recalled.
func (c Cluster) Adjust(ctx context.Context, a workflow.Adjustment) (recalled []workflow.Handle, err error) {
	f, err := c.flavour(ctx)
	if err != nil {
		return nil, err
	}
	if a.Change == workflow.Recall {
		return c.recall(ctx, a.Jobs, true)
	}
	var direct, others []workflow.Handle
	for _, h := range a.Jobs {
		if f.canChange(h, a.Change) {
			direct = append(direct, h)
		} else {
			others = append(others, h)
		}
	}
	argv, ok := map[workflow.Change][]string{
		workflow.Hold: {"qhold"}, workflow.Release: {"qrls"},
		workflow.Freeze: {"qsig", "-s", "SIGSTOP"}, workflow.Thaw: {"qsig", "-s", "SIGCONT"},
		workflow.Reorder: {"qalter", "-p", fmt.Sprint(-a.Level)}, workflow.Redirect: {"qmove", a.Queue},
	}[a.Change]
	if !ok {
		return nil, fmt.Errorf("PBS has no command to %s jobs", a.Change)
	}
	// Single ids only: qsig never returns from a range in which nothing runs.
	late, err := c.change(ctx, argv, idsOf(direct))
	if a.Change == workflow.Redirect {
		others = append(others, slices.DeleteFunc(direct, func(h workflow.Handle) bool {
			return !strings.Contains(h.BatchID, "[]") || !late[h.BatchID]
		})...)
	}
	if err != nil || a.Change == workflow.Reorder || len(others) == 0 {
		return nil, err
	}
	return c.recall(ctx, others, a.Change == workflow.Release)
}

func (f flavour) canChange(h workflow.Handle, change workflow.Change) bool {
	if f.torque {
		return change != workflow.Redirect || !strings.Contains(h.BatchID, "[]")
	}
	return !h.Array || change == workflow.Freeze || change == workflow.Thaw
}

// tooLate is what the commands say of a job that has started or is over.
var tooLate = regexp.MustCompile(gone.String() +
	`|Request invalid for state of job|Cannot modify attribute while job running|already in exit state|^qmove: Invalid request`)

// change runs a command on many jobs, and returns the ids for which it came too late.
func (c Cluster) change(ctx context.Context, argv, ids []string) (late map[string]bool, err error) {
	// Most of these connect once for each id, and must end within a command's time.
	const idsPerCall = 2000
	late = map[string]bool{}
	for chunk := range slices.Chunk(ids, idsPerCall) {
		_, excused, failure := c.run(ctx, tooLate, argv[0], slices.Concat(argv[1:], chunk)...)
		err = cmp.Or(err, failure)
		for _, line := range excused {
			words := strings.Fields(line)
			late[words[len(words)-1]] = true
		}
	}
	return late, err
}

// recall deletes the jobs, named singly or by their arrays, that have not started.
// A hold on the arrays keeps any from starting between the look and the deletion.
func (c Cluster) recall(ctx context.Context, handles []workflow.Handle, onlyHeld bool) (recalled []workflow.Handle, err error) {
	wanted := setOf(handles)
	unstarted := func() ([]job, error) {
		jobs, err := c.survey(ctx, handles)
		return slices.DeleteFunc(jobs, func(j job) bool {
			return j.isArray() || !j.waiting() || j.handle.Token == "" || !wanted.has(j.handle) && !wanted.has(j.handle.Whole()) ||
				onlyHeld && !strings.Contains(j.holds(), "u")
		}), err
	}
	jobs, err := unstarted()
	if err != nil {
		return nil, err
	}
	var free []string
	for _, j := range jobs {
		if id := j.handle.BatchID; !strings.Contains(j.holds(), "u") {
			if j.torque { // where each has holds of its own
				id = j.name
			}
			free = append(free, id)
		}
	}
	if free = slices.Compact(free); len(free) > 0 {
		defer func() {
			_, failure := c.change(context.WithoutCancel(ctx), []string{"qrls"}, free)
			err = errors.Join(err, failure)
		}()
		if _, err = c.change(ctx, []string{"qhold"}, free); err == nil {
			c.awaitScheduler(ctx)
			jobs, err = unstarted()
		}
		if err != nil {
			return nil, err
		}
	}
	return c.delete(ctx, jobs)
}

// awaitScheduler waits a little for the end of a cycle that may have begun before a hold:
// OpenPBS lets such a cycle start the elements of a held array.
func (c Cluster) awaitScheduler(ctx context.Context) {
	for range 10 {
		if server, err := c.server(ctx); err != nil || server.get("server_state") != "Scheduling" {
			return
		}
		time.Sleep(time.Second)
	}
}
