// Package wrapper is the shell script round a batch job's command, and the folder
// of records through which that script reports to the engine.
package wrapper

import (
	_ "embed"
	"fmt"
	"strings"

	"sluice/internal/workflow"
)

// CannotClaim is the script's exit code when it cannot write to the run's folder.
const CannotClaim = 97

var (
	//go:embed context.sh
	contextScript string
	//go:embed oom.sh
	oomScript string
	//go:embed run.sh
	runScript string
)

// A Dialect is how a script talks with one batch system.
type Dialect struct {
	Directives []string
	// Shell words for the id of the job or whole array, and for the index in it.
	ID, Element string
	// Own is set where the system does not carry the submitter's context, and SaveContext
	// must. It is a pattern, like A|B_*, for the variables that the job keeps over the run's.
	Own string
}

// Script runs each of a submission's tasks as one element. All its names start
// with sluice_, because any other might be one of the user's exported variables.
func Script(s *workflow.Submission, dialect Dialect) string {
	var b strings.Builder
	b.WriteString("#!/bin/bash\n" + strings.Join(dialect.Directives, "\n") + "\n\n")
	fmt.Fprintf(&b, "set +efu\numask 077\nsluice_umask=%03o\n", s.Context.Umask)
	fmt.Fprintf(&b, "sluice_folder=%s\nsluice_token=%s\nsluice_id=%s\n", workflow.Quote(s.Folder), s.Token, dialect.ID)
	fmt.Fprintf(&b, "sluice_own=%s\n", workflow.Quote(dialect.Own))
	if len(s.Tasks) == 1 {
		b.WriteString("sluice_element=\n\n")
		writeTask(&b, "", &s.Tasks[0])
	} else {
		fmt.Fprintf(&b, "sluice_element=%s\n\ncase $sluice_element in\n", dialect.Element)
		for i := range s.Tasks {
			fmt.Fprintf(&b, "%d)\n", i)
			writeTask(&b, "  ", &s.Tasks[i])
			b.WriteString("  ;;\n")
		}
		b.WriteString("esac\n")
	}
	if dialect.Own != "" {
		b.WriteString("\n" + contextScript)
	}
	b.WriteString("\n" + oomScript + "\n" + runScript)
	return b.String()
}

func writeTask(b *strings.Builder, indent string, t *workflow.Task) {
	for _, line := range []string{
		"sluice_attempt=" + attemptName(t.Key),
		"sluice_dir=" + workflow.Quote(t.Dir),
		"sluice_log=" + workflow.Quote(t.LogPath),
		"sluice_variables=(" + variables(t) + ")",
		"sluice_command=(" + command(t) + ")",
	} {
		b.WriteString(indent + line + "\n")
	}
}

// Plain is a script that does just what a worker does to start a task.
func Plain(t *workflow.Task) string {
	return fmt.Sprintf("#!/bin/bash\ncd -- %s || exit\nexport %s\nexec %s\n", workflow.Quote(t.Dir), variables(t), command(t))
}

func variables(t *workflow.Task) string {
	words := make([]string, len(t.Vars))
	for i, v := range t.Vars {
		words[i] = v.Name + "=" + workflow.Quote(v.Value)
	}
	return strings.Join(words, " ")
}

func command(t *workflow.Task) string {
	words := make([]string, len(t.Argv))
	for i, arg := range t.Argv {
		words[i] = workflow.QuoteLines(arg)
	}
	return strings.Join(words, " ")
}
