package pbs

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"sluice/internal/interface/command"
	"sluice/internal/interface/wrapper"
	"sluice/internal/workflow"
)

// Submit calls qsub once, or twice if the server finds the job's name too long.
func (c Cluster) Submit(ctx context.Context, s *workflow.Submission) workflow.Receipt {
	f, err := c.flavour(ctx)
	if err != nil {
		return workflow.Receipt{Answer: workflow.Deferred, Message: err.Error()}
	}
	r := c.submit(ctx, f, s, longName(s))
	if r.Answer == workflow.Rejected && badName.MatchString(r.Message) {
		return c.submit(ctx, f, s, shortName(s.Token))
	}
	return r
}

func (c Cluster) submit(ctx context.Context, f flavour, s *workflow.Submission, name string) workflow.Receipt {
	return wrapper.Submit(s, f.script(s, name), func(path string) workflow.Receipt {
		if err := wrapper.SaveContext(s.Folder, s.Context); err != nil {
			return workflow.Receipt{Answer: workflow.Deferred, Message: err.Error()}
		}
		// Without -f, OpenPBS hands the job to a background process, which submits it even
		// after qsub has been killed. To Torque, -f means something else.
		args := []string{"-f", path}
		if f.torque {
			args = args[1:]
		}
		return f.receipt(Cluster{s.Context.Env}.call(ctx, "qsub", args...))
	})
}

type refusal struct {
	pattern *regexp.Regexp
	answer  workflow.Answer
}

var (
	idLine  = regexp.MustCompile(`(?m)^(\d+(?:\[\])?(?:\.[A-Za-z0-9][\w.:@-]*)?)[ \t\r]*$`)
	badName = regexp.MustCompile(`(?i)illegal -N value|job name (is )?too long|directive error: -N |value.* Job_Name`)

	// The first that matches decides. Anything else may have come after the server
	// took the job. The two number their errors differently, so these go by the words.
	sharedRefusals = []refusal{
		{regexp.MustCompile(`Maximum number of jobs already in queue`), workflow.Full},
		{regexp.MustCompile(`(?i)cannot connect to (\w+ )?server|Queue is not enabled|Invalid credential|No free connections|Server shutting down`), workflow.Deferred},
		{regexp.MustCompile(`(?i)Unknown (queue|resource)|Illegal attribute or resource value|Unauthorized Request|Access to queue is denied|Bad [UG]ID|` +
			`No default queue|rejected by all possible destinations|Invalid Account|illegal -\w value|directive error|invalid option|usage: qsub`), workflow.Rejected},
		{badName, workflow.Rejected},
	}
	pbsRefusals = append([]refusal{
		{regexp.MustCompile(`Premature end of message|End of File|[Pp]rotocol`), workflow.Unknown},
		{regexp.MustCompile(`would exceed .*limit|Array job exceeds`), workflow.Full},
		{regexp.MustCompile(`all reserved ports in use`), workflow.Deferred},
		{regexp.MustCompile(`violates queue and/or server resource limits|(?i:cannot be used with)|cannot send environment|script size exceeded`), workflow.Rejected},
	}, sharedRefusals...)
	torqueRefusals = append([]refusal{
		{regexp.MustCompile(`(?i)End of File|protocol|Time ?out|socket (close|read)|data (to|from) socket`), workflow.Unknown},
		{regexp.MustCompile(`(?i)array size too large`), workflow.Full},
		{regexp.MustCompile(`trqauthd|Queue is currently not available`), workflow.Deferred},
		{regexp.MustCompile(`exceeds queue resource limits|Queue does not allow|Bad Job Array Request|submit filter`), workflow.Rejected},
	}, sharedRefusals...)

	// A site's hook refuses in its own words.
	passingRefusal = regexp.MustCompile(`(?i)too many|again|later|temporar|maintenance`)
)

// hookRefused is the exit code of OpenPBS's qsub when a hook has turned the job down.
const hookRefused = 32

func (f flavour) receipt(out command.Output, err error) workflow.Receipt {
	ids := idLine.FindAllStringSubmatch(out.Stdout, -1)
	switch {
	case err == nil && len(ids) == 1:
		return workflow.Receipt{Answer: workflow.Accepted, BatchID: ids[0][1]}
	case err == nil:
		return workflow.Receipt{Answer: workflow.Unknown, Message: "qsub did not print one job id"}
	case errors.Is(err, command.ErrNotRun):
		return workflow.Receipt{Answer: workflow.Deferred, Message: err.Error()}
	case len(ids) > 0 || out.Code < 0:
		return workflow.Receipt{Answer: workflow.Unknown, Message: err.Error()}
	}
	message := err.Error()
	if cause, _, usage := strings.Cut(out.Stderr, "\nusage:"); usage {
		message = command.LastLines(cause)
	}
	return workflow.Receipt{Answer: f.answer(out), Message: message}
}

func (f flavour) answer(out command.Output) workflow.Answer {
	refusals := pbsRefusals
	switch {
	case f.torque:
		refusals = torqueRefusals
	case out.Code == hookRefused && passingRefusal.MatchString(out.Stderr):
		return workflow.Deferred
	case out.Code == hookRefused:
		return workflow.Rejected
	}
	for _, refusal := range refusals {
		if refusal.pattern.MatchString(out.Stderr) {
			return refusal.answer
		}
	}
	return workflow.Unknown
}
