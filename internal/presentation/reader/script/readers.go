package script

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	starlarkjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/presentation/reader/plaintext"
	"sluice/internal/workflow"
)

// beside makes a path that a file names relative to where the file's own path is.
func beside(file, path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	if language.CheckPath(path) != nil {
		return "", fmt.Errorf("no shell expands the start of %q; write the full path, or take it from a param()", path)
	}
	return filepath.Join(filepath.Dir(file), path), nil
}

// locate takes a path as relative to the script, unless glob gave it and so has placed it already.
func (s *session) locate(path string) (string, error) {
	placed, err := beside(s.File, path)
	if !s.matched[path] {
		return placed, err
	}
	if err == nil && placed != path {
		if _, err := s.files.Read(placed); err == nil {
			return "", fmt.Errorf("%q may be the file that glob found or %q, beside the script; rename one", path, placed)
		}
	}
	return path, nil
}

// open gives the file that is a reader's only argument.
func (s *session) open(c call, read func(string) ([]byte, error)) (path string, data []byte, err error) {
	if err = c.unpack("path", &path); err == nil {
		path, err = s.locate(path)
	}
	if err == nil {
		data, err = read(path)
	}
	s.progress.addItems(bytes.Count(data, []byte("\n")))
	return path, data, err
}

func (s *session) readJSON(c call) (starlark.Value, error) {
	path, text, err := s.open(c, s.text)
	if err != nil {
		return nil, err
	}
	// Starlark's decoder does not give the place of a mistake in a form that can be used.
	if mistake, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		at := workflow.Position{File: path, Line: plaintext.NewLines(text).At(max(int(mistake.Offset)-1, 0))}
		return nil, workflow.Problems{{At: at, Cause: "this is not JSON: " + mistake.Error()}}
	}
	return starlark.Call(s.thread, starlarkjson.Module.Members["decode"], starlark.Tuple{starlark.String(text)}, nil)
}

func (s *session) readLines(c call) (starlark.Value, error) {
	_, text, err := s.open(c, s.text)
	var lines []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return stringList(lines), err
}

func (s *session) glob(c call) (starlark.Value, error) {
	var pattern string
	var optional bool
	if err := c.unpack("pattern", &pattern, "optional?", &optional); err != nil {
		return nil, err
	}
	pattern, err := beside(language.EscapeGlob(s.File), pattern)
	if err != nil {
		return nil, err
	}
	paths, err := s.files.Glob(pattern)
	switch {
	case err != nil:
		return nil, fmt.Errorf("glob: cannot match %q: %w", pattern, err)
	case len(paths) == 0 && !optional:
		return nil, fmt.Errorf("glob: %q matches no file; patterns are relative to the script, and optional=True allows this", pattern)
	}
	for _, path := range paths {
		s.matched[path] = true
	}
	return stringList(slices.Compact(slices.Sorted(slices.Values(paths)))), nil
}

func ofPath(part func(string) string) primitive {
	return func(c call) (starlark.Value, error) {
		var path string
		err := c.unpack("path", &path)
		return starlark.String(part(path)), err
	}
}
