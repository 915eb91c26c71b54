package store

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"go.etcd.io/bbolt"

	"sluice/internal/workflow/frame"
)

// A mirror is a log of every transaction. It is only ever appended to, which is
// safe on a network file system, as bbolt's memory map is not.
type mirror struct {
	file *os.File
	end  position
}

// A position is a place in one mirror. The database records how far it has got.
type position struct {
	Mirror string `cbor:"1,keyasint"`
	Offset int64  `cbor:"2,keyasint"`
}

type mirrorHeader struct {
	Format string `cbor:"1,keyasint"`
	ID     string `cbor:"2,keyasint"`
}

var positionKey = []byte("mirror")

// append logs ops and calls commit. If either fails, the log is as it was.
func (m *mirror) append(ops []op, commit func(after position) error) error {
	record := frame.Append(nil, must(encoding.Marshal(ops)))
	after := position{m.end.Mirror, m.end.Offset + int64(len(record))}
	_, err := m.file.WriteAt(record, m.end.Offset)
	if err == nil {
		err = m.file.Sync()
	}
	if err == nil {
		err = commit(after)
	}
	if err != nil {
		_ = m.file.Truncate(m.end.Offset) // else the next record overwrites it
		return err
	}
	m.end = after
	return nil
}

func (s *Store) applyAt(ops []op, after position) error {
	mark := op{Bucket: metaBucket, Key: positionKey, Value: must(encoding.Marshal(after))}
	return s.db.Update(func(tx *bbolt.Tx) error { return errors.Join(apply(tx, ops), apply(tx, []op{mark})) })
}

// attachMirror makes the database and the mirror agree. The mirror is the
// authority, unless it is missing or has lost its end.
func (s *Store) attachMirror(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return s.rewriteMirror(path)
	} else if err != nil {
		return err
	}
	s.mirror = &mirror{file: file}
	start, err := readHeader(file)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var reached position
	var dbSize int64
	_ = s.db.View(func(tx *bbolt.Tx) error {
		dbSize = tx.Size()
		return decoding.Unmarshal(metaBucket.in(tx).Get(positionKey), &reached)
	})
	switch {
	case reached.Mirror != start.Mirror:
		reached = start
		if err := s.wipe(); err != nil {
			return err
		}
	case reached.Offset > info.Size():
		return s.rewriteMirror(path)
	}
	if err := s.replay(reached); err != nil {
		return fmt.Errorf("restoring the database from %s: %w", path, err)
	}
	if err := file.Truncate(s.mirror.end.Offset); err != nil {
		return err
	}
	if reached != start && info.Size() > 2*dbSize+chunkSize {
		// On a full disk, the long one still serves.
		if err := s.rewriteMirror(path); !errors.Is(err, errNoDraft) {
			return err
		}
	}
	return nil
}

func readHeader(file *os.File) (position, error) {
	var header mirrorHeader
	record, err := frame.Read(file)
	if err != nil || decoding.Unmarshal(record, &header) != nil {
		return position{}, fmt.Errorf("%s is not a Sluice mirror", file.Name())
	}
	return position{header.ID, int64(frame.Overhead + len(record))}, checkFormat(file.Name(), header.Format)
}

func (s *Store) wipe() error {
	return s.db.Update(func(tx *bbolt.Tx) error {
		for _, b := range dataBuckets {
			if err := tx.DeleteBucket([]byte(b)); err != nil {
				return err
			}
			if _, err := tx.CreateBucket([]byte(b)); err != nil {
				return err
			}
		}
		return metaBucket.in(tx).Delete(positionKey)
	})
}

// replay applies the mirror from a position on, many records to a transaction.
func (s *Store) replay(from position) error {
	m := s.mirror
	m.end = from
	log := bufio.NewReaderSize(io.NewSectionReader(m.file, from.Offset, 1<<62), chunkSize)
	var batch []op
	for {
		record, err := frame.Read(log)
		atEnd := errors.Is(err, io.EOF)
		if err == nil {
			var ops []op
			err = decoding.Unmarshal(record, &ops)
			batch = append(batch, ops...)
			m.end.Offset += int64(frame.Overhead + len(record))
		}
		if err != nil && !atEnd {
			return err
		}
		if len(batch) > 0 && (atEnd || m.end.Offset-from.Offset > chunkSize) {
			if err := s.applyAt(batch, m.end); err != nil {
				return err
			}
			batch, from = nil, m.end
		}
		if atEnd {
			return nil
		}
	}
}

var errNoDraft = errors.New("cannot write a new mirror")

// rewriteMirror replaces the mirror with one that holds just the present state.
func (s *Store) rewriteMirror(path string) error {
	draft := path + ".new"
	file, err := os.OpenFile(draft, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	var end position
	if err == nil {
		end, err = s.dump(file)
	}
	if err != nil {
		_, _ = file.Close(), os.Remove(draft)
		return fmt.Errorf("%w: %w", errNoDraft, err)
	}
	if err := publish(draft, path); err != nil {
		return errors.Join(err, file.Close())
	}
	if s.mirror != nil {
		_ = s.mirror.file.Close()
	}
	s.mirror = &mirror{file, end}
	return s.applyAt(nil, end)
}

func (s *Store) dump(file *os.File) (position, error) {
	end := position{Mirror: rand.Text()}
	out := bufio.NewWriterSize(file, chunkSize) // keeps its first error for Flush
	write := func(data []byte) {
		n, _ := out.Write(frame.Append(nil, data))
		end.Offset += int64(n)
	}
	write(must(encoding.Marshal(mirrorHeader{format, end.Mirror})))
	err := s.db.View(func(tx *bbolt.Tx) error {
		for _, b := range dataBuckets {
			for key, value := range withPrefix(b.in(tx), nil) {
				write(must(encoding.Marshal([]op{{Bucket: b, Key: key, Value: value}})))
			}
		}
		return nil
	})
	return end, errors.Join(err, out.Flush(), file.Sync())
}
