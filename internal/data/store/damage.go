package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"
)

// A Damage is a file that cannot be trusted, and has been left as it was.
type Damage struct {
	Path   string
	Cause  error
	Advice string
	// Undecided says that only the user can tell whether it is safe to go on without the file.
	Undecided bool
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged: %v. It has been left as it is.\n%s", d.Path, d.Cause, d.Advice)
}

// SetAside gives the file another name, which it returns.
func (d *Damage) SetAside() (string, error) {
	aside := d.Path + time.Now().Format(".damaged-20060102-150405.000")
	return aside, publish(d.Path, aside)
}

const (
	adviseRestore = "`sluice restore FILE` sets it aside and brings back a backup's runs. Without a backup, move it aside to start with no runs."
	adviseRebuild = "%s is sound, so move the damaged file aside, and the next command rebuilds it with nothing lost."
	adviseRewrite = "If no other host has had the engine since this one, move it aside, and the next command writes it again from %[1]s. " +
		"Otherwise move %[1]s aside too, and run `sluice restore FILE`."
)

// A FormatError is a file that another version of Sluice wrote.
type FormatError struct{ Path, Found string }

func (e *FormatError) Error() string {
	age := "an older"
	if found, _ := strconv.Atoi(e.Found); found > must(strconv.Atoi(format)) {
		age = "a newer"
	}
	return fmt.Sprintf("%s is from %s Sluice: it has format %s, and this one reads format %s. It has been left as it is.\nUse the Sluice that wrote it.",
		e.Path, age, e.Found, format)
}

func checkFormat(path, found string) error {
	if _, err := strconv.ParseUint(found, 10, 16); err != nil {
		return errors.New("it does not say which format it has")
	} else if found != format {
		return &FormatError{path, found}
	}
	return nil
}

// asDamage blames a file's content for an error, unless its format is the matter.
func asDamage(path string, err error) error {
	if _, other := errors.AsType[*FormatError](err); other || err == nil {
		return err
	}
	return &Damage{Path: path, Cause: err, Advice: adviseRestore}
}

// inspect reads all of a database that is not open, and says how far it has got in its mirror.
func inspect(path string) (position, error) {
	file, err := os.Open(path)
	if err != nil {
		return position{}, err
	}
	defer file.Close()
	found, err := inspectFile(file)
	return found.Reached, asDamage(path, err)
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
