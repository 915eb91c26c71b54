package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"sluice/internal/interface/command"
	"sluice/internal/interface/wrapper"
	"sluice/internal/workflow"
)

// Script is the batch script of a submission.
func (Cluster) Script(s *workflow.Submission) string {
	r := s.Resources
	options := []workflow.Option{{Name: "job-name", Value: s.Label + workflow.TokenMark + string(s.Token)}}
	add := func(wanted bool, name, value string) {
		if wanted {
			options = append(options, workflow.Option{Name: name, Value: value})
		}
	}
	ownTasks := slices.ContainsFunc(s.Options, func(o workflow.Option) bool {
		return strings.HasPrefix(o.Name, "ntasks") || strings.HasPrefix(o.Name, "cpus-per")
	})
	add(len(s.Tasks) > 1, "array", fmt.Sprint("0-", len(s.Tasks)-1))
	add(true, "nodes", fmt.Sprint(r.Nodes))
	add(!ownTasks, "ntasks-per-node", "1")
	add(!ownTasks, "cpus-per-task", fmt.Sprint(r.Cores))
	add(ownTasks, "mincpus", fmt.Sprint(r.Cores))
	add(r.Memory > 0, "mem", fmt.Sprint(r.Memory.Mebibytes(), "M"))
	add(r.GPUs > 0, "gres", fmt.Sprint("gpu:", r.GPUs))
	add(r.Walltime > 0, "time", clock(r.Walltime))
	add(s.Queue != "", "partition", s.Queue)
	add(s.Account != "", "account", s.Account)
	add(true, "output", os.DevNull) // the wrapper makes the log
	add(true, "no-requeue", "")     // retries have one owner
	add(true, "ignore-pbs", "")     // or sbatch obeys #PBS lines anywhere, even in a command

	var directives []string
	for _, o := range append(options, s.Options...) {
		directives = append(directives, directive(o))
	}
	return wrapper.Script(s, wrapper.Dialect{Directives: directives, ID: `"${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID};$SLURM_CLUSTER_NAME"`, Element: "$SLURM_ARRAY_TASK_ID"})
}

// OnEachNode needs no job step on a single node.
func (Cluster) OnEachNode(shape workflow.Resources, script, word string) string {
	line := "/bin/bash --norc -c " + workflow.QuoteLines(`set -- "${SLURM_NODEID:-0}" "$1"`+"\n"+script) + " pilot " + word
	if shape.Nodes > 1 {
		// One node's end must not end the others.
		return fmt.Sprintf("exec srun --ntasks-per-node=1 --cpus-per-task=%d --kill-on-bad-exit=0 --wait=0 --mpi=none %s", shape.Cores, line)
	}
	return "exec " + line
}

func clock(d time.Duration) string {
	minutes := workflow.BatchMinutes(d)
	text := fmt.Sprintf("%02d:%02d:00", minutes/60%24, minutes%60)
	if days := minutes / (24 * 60); days > 0 {
		return fmt.Sprint(days, "-", text)
	}
	return text
}

var inDirective = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ", "\r", " ")

func directive(o workflow.Option) string {
	switch {
	case o.Value == "":
		return "#SBATCH --" + o.Name
	case workflow.Quote(o.Value) == o.Value:
		return "#SBATCH --" + o.Name + "=" + o.Value
	}
	return "#SBATCH --" + o.Name + `="` + inDirective.Replace(o.Value) + `"`
}

// reserved are the options that would break how Sluice follows a job.
var reserved = []string{
	"array", "clusters", "dependency", "error", "export", "export-file", "get-user-env", "help", "job-name",
	"output", "parsable", "quiet", "requeue", "test-only", "usage", "version", "wait", "wrap",
}

// Reserved returns the option of Sluice's own that name is or abbreviates, or "".
func (Cluster) Reserved(name string) string {
	if i := slices.IndexFunc(reserved, func(r string) bool { return strings.HasPrefix(r, name) }); i >= 0 {
		return reserved[i]
	}
	return ""
}

// Submit calls sbatch once.
func (c Cluster) Submit(ctx context.Context, s *workflow.Submission) workflow.Receipt {
	return wrapper.Submit(s, c.Script(s), func(path string) workflow.Receipt {
		out, err := command.Run(ctx, s.Context, s.Dir, "sbatch", "--parsable", path) // Slurm hands its limits on to the job
		return receipt(out.Stdout, err)
	})
}

var (
	idLine = regexp.MustCompile(`(?m)^(?:(\d+)(?:;(\S+))?|Submitted batch job (\d+)(?: on cluster (\S+))?)[ \t\r]*$`)

	// The first that matches decides. Anything else may have come after the
	// controller took the job.
	refusals = []struct {
		pattern *regexp.Regexp
		answer  workflow.Answer
	}{
		{regexp.MustCompile(`(?i)timed out|Zero Bytes|Unexpected message`), workflow.Unknown},
		{regexp.MustCompile(`(Max|Grp)Submit|Resource temporarily unavailable|Unable to create job record|Invalid job array specification`), workflow.Full},
		{regexp.MustCompile(`\b(QOS|Assoc)(Max|Min|Grp)\w+`), workflow.Rejected},
		{regexp.MustCompile(`violates accounting/QOS policy`), workflow.Full},
		{regexp.MustCompile(`connect failure|partition not available|submissions? disabled|configuration source`), workflow.Deferred},
		{regexp.MustCompile(`(?i)invalid (partition|account|qos|generic resource|feature|node name|license|wckey|--|directive|numeric|trackable|burst buffer)|` +
			`(specification|time limit|reservation) (is )?invalid|configuration is not available|can ?not be satisfied|` +
			`More processors requested|not permitted to use|Access denied to requested|Access/permission denied|No partition specified|` +
			`unrecognized option|is ambiguous|requires an argument|doesn't allow an argument|mutually exclusive|too long`), workflow.Rejected},
	}
)

func receipt(stdout string, err error) workflow.Receipt {
	ids := idLine.FindAllStringSubmatch(stdout, -1)
	switch {
	case err == nil && len(ids) == 1:
		return workflow.Receipt{Answer: workflow.Accepted, BatchID: ids[0][1] + ids[0][3], Cluster: ids[0][2] + ids[0][4]}
	case err == nil:
		return workflow.Receipt{Answer: workflow.Unknown, Message: "sbatch did not print one job id"}
	case errors.Is(err, command.ErrNotRun):
		return workflow.Receipt{Answer: workflow.Deferred, Message: err.Error()}
	}
	r := workflow.Receipt{Answer: workflow.Unknown, Message: err.Error()}
	for _, refusal := range refusals {
		if len(ids) == 0 && refusal.pattern.MatchString(r.Message) {
			r.Answer = refusal.answer
			break
		}
	}
	return r
}
