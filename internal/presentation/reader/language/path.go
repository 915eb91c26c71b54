package language

import (
	"fmt"
	"path/filepath"
	"regexp"
)

const homeAdvice = `write the full path, or declare <param name="home"/>, write ${home} and pass --set home="$HOME"`

var (
	pathAttributes = []string{"dir", "image", "csv", "glob", "file", "path"}
	homePrefix     = regexp.MustCompile(`^(~|\$HOME\b|\$\{HOME\})`)
)

// checkPath refuses what only a shell would take for the home folder.
func checkPath(path string) error {
	if prefix := homePrefix.FindString(path); prefix != "" {
		return fmt.Errorf("%s starts with %s, which no shell expands here; %s", brief(path), prefix, homeAdvice)
	}
	return nil
}

// beside makes a path that a names relative to where its file's own path is.
func (a *attribute) beside(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(filepath.Dir(a.at.File), path), checkPath(path)
}
