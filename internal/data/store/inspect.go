package store

import (
	"bytes"
	"errors"
	"os"
)

// inspect reads all of a database that is not open, and returns its seal.
func inspect(path string) (seal, error) {
	file, err := os.Open(path)
	if err != nil {
		return seal{}, err
	}
	defer file.Close()
	found, err := inspectFile(file)
	return found, asDamage(path, err)
}

func inspectFile(file *os.File) (found seal, err error) {
	p, err := openPages(file)
	if err != nil {
		return found, err
	}
	buckets, meta := map[bucket][]byte{}, map[string][]byte{}
	err = p.walk(p.meta.Root, nil, inOrder(bucketElement, func(key, value []byte) { buckets[bucket(key)] = value }))
	if err != nil {
		return found, err
	} else if buckets[metaBucket] == nil {
		return found, errors.New("it is not a Sluice database")
	}
	if err := p.walkBucket(buckets[metaBucket], inOrder(0, func(key, value []byte) { meta[string(key)] = value })); err != nil {
		return found, err
	}
	if err := checkFormat(file.Name(), string(meta[string(formatKey)])); err != nil {
		return found, err
	}
	var sum uint64
	for _, b := range dataBuckets {
		if err := p.walkBucket(buckets[b], inOrder(0, func(key, value []byte) { sum += checksum(b, key, value) })); err != nil {
			return found, err
		}
	}
	if found, err = decodeSeal(meta[string(sealKey)]); err != nil || found.Sum != sum {
		return found, errBrokenSeal
	}
	return found, p.checkFreelist()
}

// inOrder takes only rising keys with values, all of one kind.
func inOrder(kind uint32, take func(key, value []byte)) visitor {
	var last []byte
	return func(key, value []byte, flags uint32) error {
		if flags != kind || len(value) == 0 || bytes.Compare(last, key) >= 0 {
			return errors.New("its records are in disorder")
		}
		last = key
		take(key, value)
		return nil
	}
}
