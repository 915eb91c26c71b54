package store

import (
	"bytes"
	"context"
	"slices"

	"go.etcd.io/bbolt"

	"sluice/internal/workflow"
)

// pieceSize bounds the transactions of bulk work, and so how long a save waits for one.
const pieceSize = 256 << 10

// size counts an op as no less than the work of a small one.
func (o *op) size() int { return 64 + len(o.Key) + len(o.Value) }

// scan hands over the records with a prefix, in pieces. No transaction is open meanwhile,
// so take may be slow, and may write.
func (s *Store) scan(ctx context.Context, b bucket, prefix []byte, take func([]op) error) error {
	for from := prefix; ctx.Err() == nil; {
		var piece []op
		err := s.view(func(tx *bbolt.Tx) error {
			c, size := b.in(tx).Cursor(), 0
			for key, value := c.Seek(from); key != nil && bytes.HasPrefix(key, prefix) && size < pieceSize; key, value = c.Next() {
				piece = append(piece, op{Bucket: b, Key: bytes.Clone(key), Value: bytes.Clone(value)})
				size += piece[len(piece)-1].size()
			}
			return nil
		})
		if err != nil || piece == nil {
			return err
		}
		from = slices.Concat(piece[len(piece)-1].Key, []byte{0})
		if err := take(piece); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (s *Store) scanAll(ctx context.Context, take func([]op) error) error {
	for _, b := range dataBuckets {
		if err := s.scan(ctx, b, nil, take); err != nil {
			return err
		}
	}
	return nil
}

// A tap gathers what is committed. A scan that began after it was opened, followed by
// what it has gathered, is the store as it was when the tap was last drained.
type tap struct{ ops []op }

func (s *Store) openTap() (t *tap, shut func()) {
	s.writing.Lock()
	defer s.writing.Unlock()
	t = new(tap)
	s.taps = append(s.taps, t)
	return t, func() {
		s.writing.Lock()
		defer s.writing.Unlock()
		s.taps = slices.DeleteFunc(s.taps, func(other *tap) bool { return other == t })
	}
}

func (s *Store) drain(t *tap) (ops []op) {
	s.writing.Lock()
	defer s.writing.Unlock()
	ops, t.ops = t.ops, nil
	return ops
}

// A bulk writes many ops in bounded transactions, and nothing after its first error.
// No hook hears of its events.
type bulk struct {
	store  *Store
	ops    []op
	events []*workflow.Event
	size   int
	err    error
}

// together keeps what it is given in one transaction.
func (b *bulk) together(ops []op, events ...workflow.Event) {
	const eventSize = 400
	for i := range ops {
		b.size += ops[i].size()
	}
	for _, event := range events {
		b.events, b.size = append(b.events, &event), b.size+eventSize
	}
	if b.ops = append(b.ops, ops...); b.size >= pieceSize {
		_ = b.flush()
	}
}

func (b *bulk) add(ops []op) error {
	for i := range ops {
		b.together(ops[i : i+1])
	}
	return b.err
}

func (b *bulk) flush() error {
	if s := b.store; b.err == nil && b.size > 0 {
		s.writing.Lock()
		defer s.writing.Unlock()
		b.err = s.commit(append(b.ops, s.numberEvents(b.events, false)...))
	}
	b.ops, b.events, b.size = nil, nil, 0
	return b.err
}

// scan is Store.scan of a source, whose error becomes the bulk's.
func (b *bulk) scan(ctx context.Context, source *Store, in bucket, prefix []byte, take func([]op) error) {
	if b.err == nil {
		b.err = source.scan(ctx, in, prefix, take)
	}
}
