package reader

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"sluice/internal/workflow"
)

// MaxBytes limits all the files of one workflow, and the names that its globs match, together.
const MaxBytes = 256 << 20

var errTooLarge = fmt.Errorf("the workflow's files are above the limit of %s together", workflow.Size(MaxBytes))

// Files is where a document, and all that it names, comes from.
type Files interface {
	Read(path string) ([]byte, error)
	// Glob returns the paths that match a doublestar pattern, in any order.
	Glob(pattern string) ([]string, error)
}

// A Bundle is a document, Files[Path], with all that it names. It opens nothing.
type Bundle struct {
	Path  string
	Files map[string][]byte
	Globs map[string][]string
	// Printed is what the document printed as it was read, if it is a script.
	Printed []byte
}

// Read implements Files.
func (b *Bundle) Read(path string) ([]byte, error) {
	data, ok := b.Files[path]
	if !ok {
		return nil, fmt.Errorf("%w among those sent", fs.ErrNotExist)
	}
	return data, nil
}

// Glob implements Files.
func (b *Bundle) Glob(pattern string) ([]string, error) {
	matches, ok := b.Globs[pattern]
	if !ok {
		return nil, errors.New("its matches were not sent with the document")
	}
	return matches, nil
}

// A recorder asks its source once for each thing, keeps it, and enforces MaxBytes.
type recorder struct {
	source Files
	bundle *Bundle
	size   int
}

func record(path string, source Files) *recorder {
	return &recorder{source: source, bundle: &Bundle{Path: path, Files: map[string][]byte{}, Globs: map[string][]string{}}}
}

func (r *recorder) Read(path string) ([]byte, error) {
	return keep(r, r.bundle.Files, path, r.source.Read, func(data []byte) int { return len(data) })
}

func (r *recorder) Glob(pattern string) ([]string, error) {
	return keep(r, r.bundle.Globs, pattern, r.source.Glob, func(paths []string) int { return len(strings.Join(paths, " ")) })
}

func keep[T []byte | []string](r *recorder, kept map[string]T, key string, fetch func(string) (T, error), size func(T) int) (T, error) {
	if content, ok := kept[key]; ok {
		return content, nil
	}
	if r.size > MaxBytes {
		return nil, errTooLarge
	}
	content, err := fetch(key)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the caller names the path
	}
	if err != nil {
		return nil, err
	}
	if r.size += size(content); r.size > MaxBytes {
		return nil, errTooLarge
	}
	kept[key] = content
	return content, nil
}

type disk struct{}

func (disk) Read(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a folder, not a file")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is a pipe or a device, not a file")
	case info.Size() > MaxBytes:
		return nil, errTooLarge
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(file, MaxBytes+1))
	return data.Bytes(), err
}

func (disk) Glob(pattern string) ([]string, error) {
	options := []doublestar.GlobOption{doublestar.WithNoHidden()}
	if strings.Contains(pattern, "**") {
		options = append(options, doublestar.WithNoFollow()) // links can form loops
	}
	return doublestar.FilepathGlob(pattern, options...)
}
