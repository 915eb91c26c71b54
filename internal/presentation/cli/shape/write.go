// Package shape defines what --json prints. Scripts rely on it: add keys freely,
// and never rename one. A list is never null; an unknown time is.
package shape

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"

	pb "sluice/api/sluice/v1"
	"sluice/internal/workflow"
)

// A Document is the whole output of a command.
type Document interface {
	Run | Why | Change | Validation | Reload | Stop | Version | Diagnosis | Metrics | UserService | Uninstall |
		Service | UsersRuns | Changes | Granted | Grants | Revoked |
		Removal | Backup | Restoration
}

// An Item is a member of a list that may be too long to hold in memory.
type Item interface {
	Run | Job | Event | PlannedJob | Script
}

// Listed is what an Item is made from.
type Listed interface {
	*pb.Run | *pb.Job | *pb.Event | workflow.JobIndex | *pb.Script
}

// Write prints a document.
func Write[D Document](out io.Writer, document D) error {
	encoder := newEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// WriteList prints {"key": [...]} with one item a line, as the items arrive. If
// the first one fails it prints nothing.
func WriteList[Source Listed, I Item](out io.Writer, key string, items iter.Seq2[Source, error], convert func(Source) I) error {
	var line bytes.Buffer
	encoder := newEncoder(&line)
	opening := fmt.Sprintf("{%q: [", key)
	before, closing := opening+"\n  ", opening+"]}\n"
	for item, err := range items {
		if err != nil {
			return err
		}
		line.Reset()
		line.WriteString(before)
		if err := encoder.Encode(convert(item)); err != nil {
			return err
		}
		if _, err := out.Write(bytes.TrimSuffix(line.Bytes(), []byte("\n"))); err != nil {
			return err
		}
		before, closing = ",\n  ", "\n]}\n"
	}
	_, err := io.WriteString(out, closing)
	return err
}

func newEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false) // commands are full of > and &
	return encoder
}
