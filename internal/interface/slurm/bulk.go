package slurm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/interface/command"
	"sluice/internal/workflow"
)

// jobsPerCall keeps a list of ids under the kernel's 128 KiB for one argument.
const jobsPerCall = 5000

func (c Cluster) scancel(ctx context.Context, jobs []workflow.Handle, options ...string) error {
	return inChunks(jobs, func(ids []string) error {
		return failed(c.call(ctx, "scancel", slices.Concat(options, ids)...))
	})
}

// scontrol applies a verb, which is "update" if there are settings.
func (c Cluster) scontrol(ctx context.Context, jobs []workflow.Handle, verb string, settings ...string) error {
	return inChunks(jobs, func(ids []string) error {
		out, err := c.call(ctx, "scontrol", slices.Concat([]string{verb, "jobid=" + strings.Join(ids, ",")}, settings)...)
		if verb == "release" { // an administrator's hold stays, and the listing says so
			out.Stderr = strings.ReplaceAll(out.Stderr, "Access/permission denied", "No error")
		}
		return failed(out, err)
	})
}

func inChunks(jobs []workflow.Handle, call func(ids []string) error) error {
	for chunk := range slices.Chunk(jobs, jobsPerCall) {
		if err := call(ids(chunk)); err != nil {
			return err
		}
	}
	return nil
}

// ids writes neighbouring elements of an array as one id, such as 7_[0-499,600],
// since each id costs the controller a request.
func ids(jobs []workflow.Handle) (ids []string) {
	for len(jobs) > 0 {
		first := jobs[0]
		if !first.Array {
			ids, jobs = append(ids, first.BatchID), jobs[1:]
			continue
		}
		var ranges []string
		for len(jobs) > 0 && jobs[0].Array && jobs[0].BatchID == first.BatchID {
			n, next := 1, jobs[0]
			for next.Element++; n < len(jobs) && jobs[n] == next; next.Element++ {
				n++
			}
			text := fmt.Sprint(jobs[0].Element)
			if n > 1 {
				text += fmt.Sprint("-", jobs[n-1].Element)
			}
			ranges, jobs = append(ranges, text), jobs[n:]
		}
		ids = append(ids, first.BatchID+"_["+strings.Join(ranges, ",")+"]")
	}
	return ids
}

var (
	// A complaint is about certain jobs, as a banner or a warning is not.
	complaint = regexp.MustCompile(`^\d+(_\S+)?: | for job \d\S*$|Kill job error`)
	// With an array, scontrol also lists the elements for which all went well.
	harmless = regexp.MustCompile(`No error|Invalid job id specified|already (finished|completing)|no longer pending`)
)

// failed forgives a command that complained only of jobs that have moved on.
func failed(out command.Output, err error) error {
	var serious []string
	forgiven := false
	for line := range strings.Lines(out.Stderr) {
		switch line = strings.TrimSpace(line); {
		case !complaint.MatchString(line):
		case harmless.MatchString(line):
			forgiven = true
		default:
			serious = append(serious, line)
		}
	}
	switch {
	case err == nil || out.Code < 0:
		return err
	case len(serious) > 0:
		return errors.New(command.LastLines(strings.Join(serious, "\n")))
	case forgiven:
		return nil
	}
	return err
}
