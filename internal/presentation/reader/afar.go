package reader

import (
	"errors"
	"path/filepath"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/workflow"
)

// Afar is a document on this machine that is to run on another.
type Afar struct {
	Path string
	// Folder is where it is taken to lie on the other machine: "" or a path that ends in a slash.
	Folder string
	// Match matches a pattern there.
	Match func(pattern string) ([]string, error)
}

// Load reads the document, its includes and its tables here. The bundle has the
// other machine's paths, and problems have this one's.
func (a Afar) Load(params map[string]string) (*Bundle, error) {
	files := record(a.Folder+filepath.Base(a.Path), a)
	_, err := read(files, params)
	problems, _ := errors.AsType[workflow.Problems](err)
	for i, problem := range problems {
		if problem.At.File != "" {
			problems[i].At.File = a.here(problem.At.File)
		}
	}
	return files.bundle, err
}

func (a Afar) here(path string) string {
	relative, err := filepath.Rel(a.Folder, path)
	if err != nil || filepath.IsAbs(path) && !filepath.IsLocal(relative) {
		return path
	}
	folder, _ := filepath.Split(a.Path)
	return folder + relative
}

// Read implements Files.
func (a Afar) Read(path string) ([]byte, error) { return disk{}.Read(a.here(path)) }

// Glob implements Files.
func (a Afar) Glob(pattern string) ([]string, error) { return a.Match(pattern) }

// GlobIn matches a pattern as Load would if it stood in dir.
func GlobIn(dir, pattern string) ([]string, error) {
	if filepath.IsAbs(pattern) {
		return disk{}.Glob(pattern)
	}
	dir, err := filepath.EvalSymlinks(dir) // or cleaning would misread ".."
	if err != nil {
		return nil, err
	}
	matches, err := disk{}.Glob(filepath.Join(language.EscapeGlob(dir), pattern))
	for i, match := range matches {
		matches[i], _ = filepath.Rel(dir, match) // both are absolute
	}
	return matches, err
}
