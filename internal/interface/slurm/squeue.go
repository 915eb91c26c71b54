package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"sluice/internal/interface/command"
)

// squeue gives a line for each of the user's jobs and elements: its id, its own
// job id, its state and the given fields. It names no job, since one id that has
// been purged would make it fail.
func (c Cluster) squeue(ctx context.Context, fields string) (string, error) {
	out, err := c.call(ctx, "squeue", "--noheader", "--all", "--array", "--states=all",
		fmt.Sprint("--user=", os.Getuid()), "--Format=JobArrayID:0|,JobID:0|,State:0|,"+fields)
	// A site's wrapper that pipes the listing through a filter loses the exit code.
	if err == nil && strings.Contains(out.Stderr, "slurm_load_jobs error") {
		err = errors.New(command.LastLines(out.Stderr))
	}
	return out.Stdout + droppedLines(out.Stdout), err
}

var pendingElement = regexp.MustCompile(`(?m)^(\d+)_(\d+)(\|(\d+)\|PENDING\|.*)`)

// droppedLines makes up for a fault of squeue --array. When the elements that wait
// in an array's own record are evenly spaced, as after every other one was
// cancelled, Slurm writes them as 1-59:2, and then expands that without the 59.
func droppedLines(listing string) string {
	const fewest, narrowest = 6, 11 // for Slurm to write a step
	shared, rest := map[string][]int{}, map[string]string{}
	for _, m := range pendingElement.FindAllStringSubmatch(listing, -1) {
		if m[1] == m[4] {
			shared[m[1]], rest[m[1]] = append(shared[m[1]], number(m[2])), m[3]
		}
	}
	var lines strings.Builder
	for array, listed := range shared {
		if len(listed) < fewest-1 {
			continue
		}
		step, next := listed[1]-listed[0], listed[0]
		for _, element := range listed {
			if element != next {
				step = 0
			}
			next += step
		}
		id := fmt.Sprint("\n", array, "_", next)
		if step > 1 && next-listed[0] >= narrowest && !strings.Contains("\n"+listing, id+"|") {
			lines.WriteString(id + rest[array])
		}
	}
	return lines.String()
}
