package pbs

import (
	_ "embed"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"sluice/internal/interface/wrapper"
	"sluice/internal/workflow"
)

// Script is the batch script of a submission.
func (c Cluster) Script(s *workflow.Submission) string {
	f, _ := c.glance() // a dry run may guess
	return f.script(s, longName(s))
}

func (f flavour) script(s *workflow.Submission, name string) string {
	dialect := wrapper.Dialect{ID: `${PBS_JOBID/\[*\]/[]}`, Element: "$PBS_ARRAY_INDEX", Own: "PBS_*|NCPUS|OMP_NUM_THREADS"}
	if f.torque {
		dialect.Element = "$PBS_ARRAYID"
	}
	for _, o := range f.options(s, name) {
		dialect.Directives = append(dialect.Directives, directive(o))
	}
	// This command also ends the directives, so that a #PBS line in a job's own is none.
	dialect.Directives = append(dialect.Directives, "export PBS_O_WORKDIR="+workflow.Quote(s.Dir))
	return wrapper.Script(s, dialect)
}

// options are Sluice's own, each replaced by a raw one of the same name.
func (f flavour) options(s *workflow.Submission, name string) []workflow.Option {
	var options []workflow.Option
	add := func(wanted bool, name, value string) {
		if wanted {
			options = slices.DeleteFunc(options, func(o workflow.Option) bool { return o.Name == name })
			options = append(options, workflow.Option{Name: name, Value: value})
		}
	}
	r, array, indices := s.Resources, len(s.Tasks) > 1, fmt.Sprint("0-", len(s.Tasks)-1)
	ownNodes := slices.ContainsFunc(s.Options, func(o workflow.Option) bool { return o.Name == "l select" || o.Name == "l nodes" })
	add(true, "N", name)
	if f.torque {
		add(array, "t", indices)
		add(!ownNodes, "l nodes", chunk(s, "ppn", "gpus", 0))
		add(r.Memory > 0, "l mem", fmt.Sprint((r.Memory*workflow.Size(r.Nodes)).Mebibytes(), "mb")) // of all nodes together
	} else {
		add(array, "J", indices)
		add(!ownNodes, "l select", chunk(s, "ncpus", "ngpus", r.Memory))
		add(!ownNodes && r.Nodes > 1, "l place", "scatter")
		add(true, "c", "n") // or qhold may checkpoint a running job
	}
	add(r.Walltime > 0, "l walltime", clock(r.Walltime))
	add(s.Queue != "", "q", s.Queue)
	add(s.Account != "", "A", s.Account)
	add(f.torque || !array, "r", "n") // retries have one owner, where PBS allows it
	add(true, "S", "/bin/bash")
	add(true, "o", os.DevNull) // the wrapper makes the log
	add(true, "e", os.DevNull)
	add(true, "k", "n")
	add(true, "m", "n")
	for _, o := range s.Options {
		add(o.Name != inEachChunk, o.Name, o.Value)
	}
	return options
}

// inEachChunk is no resource of PBS's. Its value is added to the request for each node.
const inEachChunk = "l chunk"

func chunk(s *workflow.Submission, cores, gpus string, memory workflow.Size) string {
	text := fmt.Sprintf("%d:%s=%d", s.Resources.Nodes, cores, s.Resources.Cores)
	if memory > 0 {
		text += fmt.Sprintf(":mem=%dmb", memory.Mebibytes())
	}
	if s.Resources.GPUs > 0 { // a site without any does not know the word
		text += fmt.Sprintf(":%s=%d", gpus, s.Resources.GPUs)
	}
	for _, o := range slices.Backward(s.Options) {
		if o.Name == inEachChunk {
			return text + ":" + o.Value
		}
	}
	return text
}

func clock(d time.Duration) string {
	minutes := workflow.BatchMinutes(d)
	return fmt.Sprintf("%02d:%02d:00", minutes/60, minutes%60)
}

// qsub knows no escapes within quotes.
var inDirective = strings.NewReplacer(`"`, `"'"'"`, "\n", " ", "\r", " ")

func directive(o workflow.Option) string {
	value := o.Value
	if bare := strings.ReplaceAll(value, "=", ""); bare != "" && workflow.Quote(bare) != bare {
		value = `"` + inDirective.Replace(value) + `"`
	}
	switch {
	case value == "":
		return "#PBS -" + o.Name
	case strings.Contains(o.Name, " "):
		return "#PBS -" + o.Name + "=" + value
	}
	return "#PBS -" + o.Name + " " + value
}

// reserved are the options that would break how Sluice follows or steers a job, or
// would show its environment to other users.
var reserved = []string{
	"C", "I", "J", "N", "S", "V", "X", "e", "h", "j", "k", "o", "p", "r", "t", "u", "v", "z", "W block", "W depend",
}

// Reserved returns name if that option is Sluice's own, or else "".
func (Cluster) Reserved(name string) string {
	if slices.Contains(reserved, name) {
		return name
	}
	return ""
}

//go:embed nodes.sh
var nodesScript string

// OnEachNode needs no pbsdsh on a single node.
func (Cluster) OnEachNode(shape workflow.Resources, script, word string) string {
	if shape.Nodes == 1 {
		return "exec /bin/bash --norc -c " + workflow.QuoteLines(script) + " pilot 0 " + word
	}
	// What pbsdsh starts inherits nothing.
	script = "export SLUICE_JOB=$3\n" + script
	return fmt.Sprintf("set -- %d %s %s\n%s", shape.Nodes, workflow.QuoteLines(script), word, nodesScript)
}

// Shims has nothing to hide: a packed job sees no PBS job, so pbsdsh refuses it.
func (Cluster) Shims() map[string]string { return nil }
