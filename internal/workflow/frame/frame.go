// Package frame is the record format of Sluice's journals: a length, a checksum
// and the data. A reader stops at the first record that a crash left unfinished.
package frame

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// Overhead is what a record adds to the length of its data.
const Overhead = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Append adds a record, which must not be empty, to buf.
func Append(buf, data []byte) []byte {
	buf = binary.BigEndian.AppendUint32(buf, uint32(len(data)))
	buf = binary.BigEndian.AppendUint32(buf, crc32.Checksum(data, castagnoli))
	return append(buf, data...)
}

// Read returns the next record, or io.EOF if there is no whole one.
func Read(r io.Reader) ([]byte, error) {
	var header [Overhead]byte
	var data bytes.Buffer // grows with what is there, whatever a torn length says
	_, err := io.ReadFull(r, header[:])
	if err == nil {
		_, err = io.CopyN(&data, r, int64(binary.BigEndian.Uint32(header[:])))
	}
	switch {
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, err
	case err != nil || data.Len() == 0 || crc32.Checksum(data.Bytes(), castagnoli) != binary.BigEndian.Uint32(header[4:]):
		return nil, io.EOF
	}
	return data.Bytes(), nil
}
