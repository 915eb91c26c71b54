package managed

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/coreos/go-systemd/v22/journal"
)

// Log sends slog's messages to the standard error, and to a file unless that is nil.
func Log(file io.Writer) {
	var sinks sinks
	if file != nil {
		sinks.dated = append(sinks.dated, log.New(file, "", log.LstdFlags))
	}
	if sinks.journal, _ = journal.StderrIsJournalStream(); !sinks.journal {
		sinks.dated = append(sinks.dated, log.New(os.Stderr, "", log.LstdFlags))
	}
	log.SetFlags(0)
	log.SetOutput(sinks)
}

type sinks struct {
	dated   []*log.Logger
	journal bool // which has its own time, and takes the level as a number
}

var priorities = map[string]journal.Priority{"INFO": journal.PriInfo, "WARN": journal.PriWarning, "ERROR": journal.PriErr}

func (s sinks) Write(line []byte) (int, error) {
	for _, sink := range s.dated {
		sink.Print(string(line))
	}
	if s.journal {
		priority, text := journal.PriNotice, line
		if level, rest, _ := bytes.Cut(line, []byte(" ")); priorities[string(level)] != 0 {
			priority, text = priorities[string(level)], rest
		}
		fmt.Fprintf(os.Stderr, "<%d>%s", priority, text)
	}
	return len(line), nil
}
