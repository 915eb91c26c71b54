package store

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"go.etcd.io/bbolt"

	"sluice/internal/workflow"
	"sluice/internal/workflow/frame"
)

// A logFile is a mirror or a backup: a header, a promised length, and then records of ops.
// Plain writes are safe on a network file system, as bbolt's memory map is not.
//
// The promise follows each sync. So a bad record before it is damage, and one after it
// is a write that a crash cut short, of which nobody was told.
type logFile struct {
	file     *os.File
	header   logHeader
	start    int64 // of the records
	end      int64
	promised int64 // when it was opened
}

type logHeader struct {
	Format   string           `cbor:"1,keyasint"`
	ID       string           `cbor:"2,keyasint"`
	BackupAt workflow.Instant `cbor:"3,keyasint,omitempty"` // zero in a mirror
	Lineage  lineage          `cbor:"4,keyasint,omitzero"`  // of a mirror
	Origin   origin           `cbor:"5,keyasint,omitzero"`  // of a backup
}

// A position is a place in one mirror.
type position struct {
	Mirror  string  `cbor:"1,keyasint"`
	Offset  int64   `cbor:"2,keyasint"`
	Lineage lineage `cbor:"3,keyasint,omitzero"`
}

const promiseSize = frame.Overhead + 8

var errNoHeader = errors.New("it has no sound header")

func (l *logFile) position() position { return position{l.header.ID, l.end, l.header.Lineage} }

func startLog(file *os.File, header logHeader) (*logFile, error) {
	header.Format, header.ID = format, rand.Text()
	l := &logFile{file: file, header: header}
	n, err := file.Write(frame.Append(nil, must(encoding.Marshal(l.header))))
	l.start, l.end = int64(n+promiseSize), int64(n+promiseSize)
	return l, err
}

// add appends a record, and does not sync.
func (l *logFile) add(ops []op) error {
	n, err := l.file.WriteAt(frame.Append(nil, must(encoding.Marshal(ops))), l.end)
	l.end += int64(n)
	return err
}

func (l *logFile) promise() error {
	_, err := l.file.WriteAt(frame.Append(nil, binary.BigEndian.AppendUint64(nil, uint64(l.end))), l.start-promiseSize)
	return err
}

// finish makes a draft whole.
func (l *logFile) finish() error { return inTurn(l.promise, l.file.Sync) }

// transact logs ops and calls commit. If either fails, the log is as it was.
func (l *logFile) transact(ops []op, commit func(after position) error) error {
	before := l.end
	err := inTurn(func() error { return l.add(ops) }, l.file.Sync, func() error { return commit(l.position()) })
	if err != nil {
		l.end = before
		_ = l.file.Truncate(before) // else the next record overwrites it
		return err
	}
	_ = l.promise() // else the older one holds
	return nil
}

// readLog reads a log's header, as far as that goes.
func readLog(file *os.File) (*logFile, error) {
	l := &logFile{file: file}
	const longestHeader = 4096
	head := io.NewSectionReader(file, 0, longestHeader)
	header, err := frame.Read(head)
	if unreadable(err) {
		return l, err
	} else if err != nil || decoding.Unmarshal(header, &l.header) != nil {
		return l, errNoHeader
	}
	if err := checkFormat(file.Name(), l.header.Format); err != nil {
		return l, err
	}
	promise, err := frame.Read(head)
	if unreadable(err) {
		return l, err
	} else if err != nil || len(promise) != promiseSize-frame.Overhead {
		return l, errNoHeader
	}
	l.start, l.promised = int64(frame.Overhead+len(header)+promiseSize), int64(binary.BigEndian.Uint64(promise))
	return l, nil
}

// each takes the records from an offset on, and so finds the log's end.
func (l *logFile) each(from int64, take func(record []byte) error) error {
	records := bufio.NewReaderSize(io.NewSectionReader(l.file, from, 1<<62), chunkSize)
	for l.end = from; ; {
		record, err := frame.Read(records)
		switch {
		case errors.Is(err, io.EOF) && l.end < l.promised:
			return fmt.Errorf("only the first %d of its %d bytes are sound", l.end, l.promised)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		l.end += int64(frame.Overhead + len(record))
		if err := take(record); err != nil {
			return err
		}
	}
}

func (l *logFile) verify() error { return l.each(l.start, func([]byte) error { return nil }) }

// replay applies the log from an offset on, many records to a transaction.
func (l *logFile) replay(db *bbolt.DB, from int64) error {
	var gathered []op
	err := l.each(from, func(record []byte) error {
		var ops []op
		if err := decoding.Unmarshal(record, &ops); err != nil {
			return err
		}
		if gathered = append(gathered, ops...); l.end-from < chunkSize {
			return nil
		}
		ops, gathered, from = gathered, nil, l.end
		return apply(db, ops, l.position())
	})
	if err != nil || gathered == nil {
		return err
	}
	return apply(db, gathered, l.position())
}
