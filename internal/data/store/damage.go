package store

import (
	"errors"
	"fmt"
	"io/fs"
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
	aside := asideOf(d.Path, "damaged")
	return aside, publish(d.Path, aside)
}

func asideOf(path, why string) string {
	return path + "." + why + time.Now().Format("-20060102-150405.000")
}

const (
	adviseRestore = "`sluice restore FILE` sets it aside and brings back a backup's runs. Without a backup, move it aside to start with no runs."
	adviseRebuild = "%s is sound, so move the damaged file aside, and the next command rebuilds it with nothing lost."
	adviseRepair  = "run any sluice command there: its database, if it is still sound, repairs the mirror with nothing lost. "
)

func (s *Store) adviseOnMirror(hasDatabase bool) string {
	advice := "If another host had the engine last, " + adviseRepair
	if s.mirror.LastHost != "" {
		advice = s.mirror.LastHost + " had the engine last, so " + adviseRepair
	}
	if !hasDatabase {
		return advice + "Failing that, " + adviseRestore
	}
	advice += fmt.Sprintf("Failing that, move it aside, and %s too, and run `sluice restore FILE`.", s.path)
	if s.mirror.LastHost == "" {
		advice += " If no other host has had the engine since this one, it is enough to move it aside: the next command writes it again."
	}
	return advice
}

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

// asDamage blames a file's content for an error, unless its format is the matter, or it could not be read.
func asDamage(path string, err error) error {
	if _, other := errors.AsType[*FormatError](err); other || err == nil || unreadable(err) {
		return err
	}
	return &Damage{Path: path, Cause: err, Advice: adviseRestore}
}

// unreadable tells the system's errors, which may pass, from those about a file's content.
func unreadable(err error) bool {
	_, is := errors.AsType[*fs.PathError](err)
	return is
}
