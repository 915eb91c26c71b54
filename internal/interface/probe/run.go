package probe

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"sluice/internal/interface/command"
	"sluice/internal/workflow"
)

// The zero byte tells a test that failed from one that never began.
const enter = `cd -- "$2" && printf '\0'`

const keptOutput, longestLine = 4096, 200

func runTest(ctx context.Context, probe workflow.Probe) workflow.Sighting {
	var variables []string
	for _, v := range probe.Condition.Vars {
		variables = append(variables, v.Name+"="+v.Value)
	}
	var output tail
	cmd, err := command.Tie(ctx, *probe.Context, variables, probe.Dir, enter, probe.Condition.Command)
	if err == nil {
		defer cmd.Close()
		cmd.Stdout, cmd.Stderr = &output, &output
		err = cmd.Run()
	}
	switch {
	case cmd == nil || cmd.ProcessState == nil:
		return workflow.Sighting{Trouble: fmt.Sprint("it could not start: ", err)}
	case !cmd.ProcessState.Exited():
		return workflow.Sighting{Trouble: fmt.Sprint("it was ended by a ", cmd.ProcessState)}
	case !output.began:
		return workflow.Sighting{Trouble: "it could not start: " + output.lastLine()}
	}
	return workflow.Sighting{ExitCode: cmd.ProcessState.ExitCode(), LastLine: output.lastLine()}
}

// A tail keeps the end of a test's output.
type tail struct {
	began bool
	end   []byte
}

func (t *tail) Write(output []byte) (int, error) {
	t.end = append(t.end, output...)
	if _, own, found := bytes.Cut(t.end, []byte{0}); found && !t.began {
		t.began, t.end = true, own
	}
	t.end = append(t.end[:0], t.end[max(0, len(t.end)-keptOutput):]...)
	return len(output), nil
}

func (t *tail) lastLine() string {
	text := bytes.TrimSpace(t.end)
	line := text[bytes.LastIndexAny(text, "\r\n")+1:]
	if len(line) > longestLine {
		return strings.ToValidUTF8(string(line[:longestLine]), "?") + "…"
	}
	return strings.ToValidUTF8(string(line), "?")
}
