// Package reader turns a user's files, in any format that Sluice knows, into a workflow.
package reader

import (
	"errors"
	"io"

	"sluice/internal/workflow"
)

// Read reads the document at path. Bad input gives workflow.Problems.
func Read(path string, files Files, params map[string]string) (*workflow.Workflow, error) {
	return nil, errors.ErrUnsupported
}

// Load reads from disk, and also returns the files that it used.
func Load(path string, params map[string]string) (*workflow.Workflow, *Bundle, error) {
	files := record(path, disk{})
	w, err := Read(path, files, params)
	return w, files.bundle, err
}

// Convert checks the document at path and writes it as Sluice XML in UTF-8.
func Convert(path string, out io.Writer) error { return errors.ErrUnsupported }
