package report

import (
	"slices"
	"strings"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/workflow"
)

// Invocation starts each command that is suggested, so that it reaches the same engine.
var Invocation = "sluice"

// A Hint is a command that the user may want next.
type Hint struct {
	purpose         string
	verb            string
	operands, flags []string
}

func suggest(purpose, verb string, operands ...string) Hint {
	return Hint{purpose: purpose, verb: verb, operands: operands}
}

func (h Hint) with(flags ...string) Hint {
	h.flags = flags
	return h
}

// command can be pasted into a shell.
func (h Hint) command() string {
	words := slices.Concat(h.operands, h.flags)
	if slices.ContainsFunc(h.operands, func(operand string) bool { return strings.HasPrefix(operand, "-") }) {
		words = slices.Concat(h.flags, []string{"--"}, h.operands)
	}
	return strings.TrimSpace(Invocation + " " + h.verb + " " + shellWords(words))
}

func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = workflow.Quote(word)
	}
	return strings.Join(quoted, " ")
}

// lineUp gives a line for each hint.
func lineUp(hints ...Hint) (lines []text.Line) {
	width := 0
	for _, h := range hints {
		width = max(width, len(h.purpose))
	}
	for _, h := range hints {
		lines = append(lines, text.Faint.Of("  "+h.purpose+":").Pad(width+len("  : ")).Add(text.Plain, h.command()))
	}
	return lines
}

// printHints sets any hints off from what came before.
func printHints(out *text.Printer, hints []Hint) {
	if len(hints) > 0 {
		out.Print(nil)
		out.Print(lineUp(hints...)...)
	}
}

func onJobs(purpose, verb string, run *pb.Run, patterns []string) Hint {
	return suggest(purpose, verb, append([]string{run.Id}, patterns...)...)
}

// Resume suggests that command.
func Resume(run *pb.Run, patterns ...string) Hint { return onJobs("Carry on", "resume", run, patterns) }

// Rerun suggests that command.
func Rerun(run *pb.Run, patterns ...string) Hint { return onJobs("Run again", "rerun", run, patterns) }

func wait(run *pb.Run) Hint { return suggest("Wait for it", "wait", run.Id) }

func explain(run *pb.Run) Hint { return suggest("See why", "why", run.Id) }

func skip(run *pb.Run, patterns ...string) Hint {
	return onJobs("Go on without", "skip", run, patterns)
}

// remedies are the commands that would get a run further.
func remedies(run *pb.Run) (hints []Hint) {
	c := run.GetCounts()
	if run.State == pb.RunState_RUN_STATE_PAUSED || c.GetPaused() > 0 {
		hints = append(hints, Resume(run))
	}
	if run.State == pb.RunState_RUN_STATE_STALLED {
		hints = append(hints, explain(run))
	}
	if c.GetFailed()+c.GetCancelled() > 0 && run.State != pb.RunState_RUN_STATE_SUCCEEDED {
		hints = append(hints, Rerun(run))
	}
	return hints
}

// remediesFor are the commands that would help jobs with these reasons, each once.
// They name job, unless it is left out.
func remediesFor(why *pb.WhyResponse, job ...string) (hints []Hint) {
	if why.Run.State == pb.RunState_RUN_STATE_PAUSED && len(job) == 0 {
		hints = append(hints, Resume(why.Run))
	}
	if why.Run.State == pb.RunState_RUN_STATE_SUCCEEDED {
		return nil
	}
	for _, reason := range why.Reasons {
		for _, hint := range remediesForOne(why.Run, reason, job) {
			if !slices.ContainsFunc(hints, func(h Hint) bool { return h.command() == hint.command() }) {
				hints = append(hints, hint)
			}
		}
	}
	return hints
}

func remediesForOne(run *pb.Run, reason *pb.Reason, job []string) []Hint {
	switch reason.State {
	case pb.JobState_JOB_STATE_PAUSED:
		return []Hint{Resume(run, job...)}
	case pb.JobState_JOB_STATE_FAILED:
		return []Hint{Rerun(run, job...), skip(run, job...)}
	case pb.JobState_JOB_STATE_CANCELLED:
		return []Hint{Rerun(run, job...)}
	case pb.JobState_JOB_STATE_WAITING, pb.JobState_JOB_STATE_SKIPPED:
		return remedies(run)
	default:
	}
	raise, move := suggest("Raise the limit", "limit", run.Id), onJobs("Try another queue", "move", run, job).with("--to", "QUEUE")
	return map[pb.Hindrance][]Hint{
		pb.Hindrance_HINDRANCE_GROUP_LIMIT:    {raise.with("--group", reason.Group, "--max-jobs", "N")},
		pb.Hindrance_HINDRANCE_RUN_LIMIT:      {raise.with("--max-jobs", "N")},
		pb.Hindrance_HINDRANCE_SITE_LIMIT:     {raise.with("--site-max-jobs", "N")},
		pb.Hindrance_HINDRANCE_LOCAL_CORES:    {raise.with("--cores", "N")},
		pb.Hindrance_HINDRANCE_OWN_HOLD:       {onJobs("Lift your hold", "resume", run, job)},
		pb.Hindrance_HINDRANCE_TOO_LARGE:      {onJobs("Ask for less", "rerun", run, job).with("--walltime", "TIME"), move},
		pb.Hindrance_HINDRANCE_STUCK_IN_QUEUE: {move, onJobs("Submit afresh", "rerun", run, job)},
	}[reason.Hindrance]
}
