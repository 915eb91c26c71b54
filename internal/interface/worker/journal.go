package worker

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"google.golang.org/protobuf/proto"

	pb "sluice/api/sluice/v1"
	"sluice/internal/interface/durable"
	"sluice/internal/workflow"
	"sluice/internal/workflow/frame"
)

// journalSize is written out in advance: syncing an overwrite is several times
// faster than syncing an append, and needs no free space.
const journalSize = 256 << 10

// A journal holds every attempt that has been claimed here, until the engine has
// saved its end.
type journal struct {
	path, bootID string
	held         map[workflow.AttemptKey]*heldEntry
	claims       int
	// remake brings a deleted folder back. A pilot outlives the run in whose directory it is.
	remake bool

	file       *os.File // nil while the file lacks something that is held
	used, size int
}

type heldEntry struct {
	*pb.JournalEntry
	order int
}

// openJournal reads what an earlier worker left.
func openJournal(path, bootID string) (*journal, error) {
	j := &journal{path: path, bootID: bootID, held: map[workflow.AttemptKey]*heldEntry{}}
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sameBoot := false
	for records := bytes.NewReader(content); ; {
		record, err := frame.Read(records)
		if err != nil {
			break
		}
		entry := new(pb.JournalEntry)
		switch err := proto.Unmarshal(record, entry); {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		case entry.Version > version:
			return nil, fmt.Errorf("%s was written by a newer Sluice", path)
		case entry.Report == nil:
			sameBoot = entry.BootId == bootID
		default:
			if !sameBoot {
				entry.Pid = 0
			}
			j.hold(entry)
		}
	}
	// A start is written before it happens, but only a claim is synced. So after a
	// reboot any claim may have started, and otherwise the journal knows.
	maps.DeleteFunc(j.held, func(_ workflow.AttemptKey, e *heldEntry) bool { return sameBoot && e.Report.StartedUnixNanos == 0 })
	return j, nil
}

func (j *journal) hold(entry *pb.JournalEntry) {
	key := keyFromWire(entry.Report.Key)
	if held := j.held[key]; held != nil {
		entry.Job = held.Job // only the claim names it
		held.JournalEntry = entry
		return
	}
	j.claims++
	j.held[key] = &heldEntry{entry, j.claims}
}

// entries returns what is held in the order of claiming, so parents come first.
func (j *journal) entries() []*heldEntry {
	return slices.SortedFunc(maps.Values(j.held), func(a, b *heldEntry) int { return cmp.Compare(a.order, b.order) })
}

// put records an entry. It lasts through a crash of the worker, and after sync
// through one of the machine. An entry that cannot be written is still held, and
// goes with the next that can.
func (j *journal) put(entry *pb.JournalEntry) error {
	j.hold(entry)
	record := encode(nil, entry)
	if j.file != nil && j.used+len(record) <= j.size {
		if _, err := j.file.WriteAt(record, int64(j.used)); err == nil {
			j.used += len(record)
			return nil
		}
	}
	return j.rewrite()
}

func (j *journal) sync() error {
	if j.file != nil && syscall.Fdatasync(int(j.file.Fd())) == nil {
		return nil
	}
	return j.rewrite()
}

// rewrite starts a new file with only what is held.
func (j *journal) rewrite() error {
	if j.file != nil {
		_ = j.file.Close()
		j.file = nil
	}
	if j.remake {
		_ = os.MkdirAll(filepath.Dir(j.path), 0o700) // else the write says why
	}
	content := encode(nil, &pb.JournalEntry{Version: version, BootId: j.bootID})
	for _, entry := range j.entries() {
		content = encode(content, entry.JournalEntry)
	}
	j.used = len(content)
	content = append(content, make([]byte, max(journalSize, j.used))...)
	j.size = len(content)
	err := durable.WriteFile(j.path, content, 0o600)
	if err != nil {
		return err
	}
	j.file, err = os.OpenFile(j.path, os.O_WRONLY, 0)
	return err
}

func encode(buf []byte, entry *pb.JournalEntry) []byte {
	data, _ := proto.Marshal(entry) // its strings are valid UTF-8
	return frame.Append(buf, data)
}
