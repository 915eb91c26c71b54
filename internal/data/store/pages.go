package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
)

// This file reads bbolt's pages, as laid out in its internal/common, trusting nothing. Given
// a damaged file, bbolt itself may panic, fault, loop for ever, hand out a page that is in
// use, or go back one transaction without a word.

const (
	pageHeaderSize, elementSize, bucketHeaderSize = 16, 16, 16

	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	bucketElement                      = 0x01
)

var native = binary.NativeEndian

type metaPage struct {
	_                                [pageHeaderSize]byte
	Magic, Version, PageSize, Flags  uint32
	Root, Sequence, Freelist, Length uint64
	Transaction, Checksum            uint64
}

// pages is one walk of a file, which may come to each page once.
type pages struct {
	file *os.File
	meta metaPage
	seen []bool
}

// A visitor gets a leaf's elements in order.
type visitor func(key, value []byte, flags uint32) error

func openPages(file *os.File) (*pages, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	} else if info.Size() == 0 {
		return nil, errors.New("it is empty")
	}
	// Both must be sound, as a bad one may have been the newer.
	meta, err := readMeta(file, 0)
	if err != nil {
		return nil, err
	}
	if other, err := readMeta(file, int64(meta.PageSize)); err != nil {
		return nil, err
	} else if other.Transaction > meta.Transaction {
		meta = other
	}
	if meta.Length > uint64(info.Size())/uint64(meta.PageSize) {
		return nil, errors.New("it has been cut short")
	}
	return &pages{file, meta, make([]bool, meta.Length)}, nil
}

func readMeta(file *os.File, offset int64) (meta metaPage, err error) {
	const magic, version, leastPageSize = 0xED0CDAED, 2, 1024
	raw := make([]byte, binary.Size(meta))
	if _, err := file.ReadAt(raw, offset); unreadable(err) { // what is missing fails the checksum
		return meta, err
	}
	_, _ = binary.Decode(raw, native, &meta)
	sum := fnv.New64a()
	sum.Write(raw[pageHeaderSize : len(raw)-8])
	if meta.Magic != magic || meta.Version != version || meta.Checksum != sum.Sum64() || meta.PageSize < leastPageSize {
		return meta, fmt.Errorf("it has no sound header at byte %d", offset)
	}
	return meta, nil
}

func badPage(id uint64) error { return fmt.Errorf("its page %d makes no sense", id) }

func (p *pages) claim(id uint64) error {
	if id < 2 || id >= p.meta.Length || p.seen[id] {
		return badPage(id)
	}
	p.seen[id] = true
	return nil
}

// read returns a page with those that it overflows into.
func (p *pages) read(id uint64) ([]byte, error) {
	if err := p.claim(id); err != nil {
		return nil, err
	}
	size := uint64(p.meta.PageSize)
	page := make([]byte, size)
	if _, err := p.file.ReadAt(page, int64(id*size)); err != nil {
		return nil, err
	} else if native.Uint64(page) != id {
		return nil, badPage(id)
	}
	overflow := uint64(native.Uint32(page[12:]))
	for i := range overflow {
		if p.claim(id+1+i) != nil {
			return nil, badPage(id)
		}
	}
	page = append(page, make([]byte, overflow*size)...)
	_, err := p.file.ReadAt(page[size:], int64((id+1)*size))
	return page, err
}

func kindAndCount(page []byte) (uint16, uint64) {
	return native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
}

// walkBucket takes a bucket's value in its parent, which may hold its only page.
func (p *pages) walkBucket(value []byte, visit visitor) error {
	if len(value) >= bucketHeaderSize && native.Uint64(value) != 0 {
		return p.walk(native.Uint64(value), nil, visit)
	}
	if len(value) < bucketHeaderSize+pageHeaderSize || native.Uint64(value[bucketHeaderSize:]) != 0 || native.Uint16(value[bucketHeaderSize+8:]) != leafPage {
		return badPage(p.meta.Root)
	}
	return p.walkPage(p.meta.Root, value[bucketHeaderSize:], nil, visit)
}

// walk visits a tree, which must begin with the key that its parent has for it.
func (p *pages) walk(id uint64, first []byte, visit visitor) error {
	page, err := p.read(id)
	if err != nil {
		return err
	}
	return p.walkPage(id, page, first, visit)
}

func (p *pages) walkPage(id uint64, page, first []byte, visit visitor) error {
	kind, count := kindAndCount(page)
	if kind != leafPage && (kind != branchPage || count == 0) || pageHeaderSize+count*elementSize > uint64(len(page)) {
		return badPage(id)
	}
	for i := range count {
		element := page[pageHeaderSize+i*elementSize:]
		field := func(n int) uint64 { return uint64(native.Uint32(element[4*n:])) }
		start, keySize, valueSize := field(0), field(1), uint64(0)
		if kind == leafPage {
			start, keySize, valueSize = field(1), field(2), field(3)
		}
		if keySize == 0 || start+keySize+valueSize > uint64(len(element)) {
			return badPage(id)
		}
		key := element[start:][:keySize]
		var err error
		switch {
		case i == 0 && first != nil && !bytes.Equal(key, first):
			err = badPage(id)
		case kind == leafPage:
			err = visit(key, element[start+keySize:][:valueSize], uint32(field(0)))
		default:
			err = p.walk(native.Uint64(element[8:]), key, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkFreelist comes after the walks, and finds a free page that is in use.
func (p *pages) checkFreelist() error {
	page, err := p.read(p.meta.Freelist)
	if err != nil {
		return err
	}
	kind, count := kindAndCount(page)
	ids := page[pageHeaderSize:]
	if count == 0xFFFF {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if kind != freelistPage || count > uint64(len(ids)/8) {
		return badPage(p.meta.Freelist)
	}
	for i := range count {
		if p.claim(native.Uint64(ids[8*i:])) != nil {
			return badPage(p.meta.Freelist)
		}
	}
	return nil
}
