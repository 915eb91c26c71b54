package wrapper

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"

	"sluice/internal/workflow"
)

func contextFile(folder string) string { return filepath.Join(folder, "environment") }

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	functionName = regexp.MustCompile(`^BASH_FUNC_([\w:.+-]+)(?:%%|\(\))$`)
)

// SaveContext writes a run's environment and stack limit for context.sh to load, where
// the batch system cannot carry them in private. Clean removes the file.
func SaveContext(folder string, c workflow.Context) error {
	var b, functions strings.Builder
	b.WriteString(c.SetStackLimit() + "\n")
	for _, entry := range c.Env {
		name, value, _ := strings.Cut(entry, "=")
		if m := functionName.FindStringSubmatch(name); m != nil && strings.HasPrefix(value, "() {") && !strings.HasPrefix(m[1], "sluice_") {
			fmt.Fprintf(&functions, "builtin eval %s && builtin export -f -- %s\n", workflow.Quote("function "+m[1]+" "+value), m[1])
		} else if variableName.MatchString(name) && !strings.HasPrefix(name, "sluice_") {
			fmt.Fprintf(&b, "sluice_inherit %s %s\n", name, workflow.Quote(value))
		}
	}
	text := b.String() + functions.String() + "builtin true\n" // a function might hide a command
	// Another node may be reading it.
	if old, _ := os.ReadFile(contextFile(folder)); string(old) == text {
		return nil
	}
	return renameio.WriteFile(contextFile(folder), []byte(text), 0o600, renameio.WithTempDir(folder), renameio.WithStaticPermissions(0o600))
}
