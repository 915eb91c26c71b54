package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/presentation/cli/text"
	"sluice/internal/presentation/client"
	"sluice/internal/workflow"
)

const (
	exitFailure     = 1
	exitBadInput    = 2
	exitUnreachable = 3
	exitInterrupted = 130
)

// The user has already been told of these.
var (
	errRunFailed   = errors.New("the run did not succeed")
	errInterrupted = errors.New("interrupted")
)

// A usageError is a command line that could not be understood.
type usageError struct {
	command *cobra.Command
	error
}

func badInput(cause, fix string) error { return workflow.Problems{{Cause: cause, Fix: fix}} }

func exitCode(err error) int {
	_, usage := errors.AsType[usageError](err)
	_, problems := errors.AsType[workflow.Problems](err)
	switch {
	case usage, problems:
		return exitBadInput
	case errors.Is(err, client.ErrUnreachable), errors.Is(err, client.ErrNoSupervisor):
		return exitUnreachable
	case errors.Is(err, errInterrupted):
		return exitInterrupted
	default:
		return exitFailure
	}
}

func (p *program) printError(err error) {
	var lines []text.Line
	if problems, ok := errors.AsType[workflow.Problems](err); ok {
		for _, problem := range problems {
			lines = append(lines, problemLine(problem))
		}
	} else if !errors.Is(err, errRunFailed) && !errors.Is(err, errInterrupted) {
		for line := range strings.SplitSeq("sluice: "+strings.TrimSpace(err.Error()), "\n") {
			lines = append(lines, text.Plain.Of(line))
		}
	}
	if usage, ok := errors.AsType[usageError](err); ok {
		if usage.command.HasParent() {
			lines = append(lines, text.Plain.Of("Usage: "+usage.command.UseLine()))
		}
		lines = append(lines, text.Faint.Of("See `"+usage.command.CommandPath()+" --help`."))
	}
	p.aside(lines...)
}

// problemLine starts with file:line, so that an editor can jump there.
func problemLine(problem workflow.Problem) text.Line {
	if problem.At.File == "" {
		return text.Plain.Of("sluice: " + problem.String())
	}
	place := problem.At.String() + ":"
	return text.Bold.Of(place).Add(text.Plain, strings.TrimPrefix(problem.String(), place))
}
