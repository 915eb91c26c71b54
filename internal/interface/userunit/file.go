// Package userunit keeps an engine as a unit of its user's own systemd.
package userunit

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"sluice/internal/workflow"
)

// A Unit is the path of a unit file, which need not exist.
type Unit string

// In names a unit of the user with this home folder.
func In(home, name string) Unit { return Unit(filepath.Join(home, ".config", "systemd", "user", name)) }

// Name is what systemctl calls the unit.
func (u Unit) Name() string { return filepath.Base(string(u)) }

// A Spec is what differs between engines' units.
type Spec struct {
	Host, Program string
	Env           workflow.Environment
	// YieldTo, if set, is a path whose existence keeps the unit from starting.
	YieldTo string
}

// The shell is there because systemd refuses a program whose path has a quote or a backslash.
const unitFormat = `# "sluice service install" rewrites this file. Put changes in a drop-in, with "systemctl --user edit".
[Unit]
Description=Sluice engine
Documentation=man:sluice-service(1)
# Other hosts may share this folder.
ConditionHost=%[1]s
%[4]s
[Service]
Type=notify
ExecStart=/bin/sh -c 'exec "$$0" daemon' %[2]s
ExecReload=/bin/sh -c 'exec "$$0" reload' %[2]s
%[3]sSyslogIdentifier=sluice
WorkingDirectory=/
TimeoutStartSec=10min
Restart=on-failure
RestartSec=1
# A damaged database, which no restart mends.
RestartPreventExitStatus=3
# Jobs of the local site outlive their engine, and one that runs out of memory dies alone.
KillMode=process
OOMPolicy=continue
# Do not add sandboxing: those jobs would inherit it.

[Install]
WantedBy=default.target
`

// quote relies on systemd knowing all of Go's escapes.
func quote(text string) string { return strings.ReplaceAll(strconv.Quote(text), "%", "%%") }

// argument is quote for a command line, where variables are expanded too.
func argument(text string) string { return strings.ReplaceAll(quote(text), "$", "$$") }

func (u Unit) write(spec Spec) error {
	var env strings.Builder
	for _, variable := range spec.Env {
		fmt.Fprintf(&env, "Environment=%s\n", quote(variable))
	}
	if err := os.MkdirAll(filepath.Dir(string(u)), 0o755); err != nil {
		return err
	}
	yield := ""
	if spec.YieldTo != "" {
		yield = "# The system service does this unit's work wherever it runs.\nConditionPathExists=!" + spec.YieldTo + "\n"
	}
	return renameio.WriteFile(string(u), fmt.Appendf(nil, unitFormat, spec.Host, argument(spec.Program), &env, yield), 0o644)
}

// Host is where the unit runs, or "" if it is not installed.
func (u Unit) Host() string {
	text, err := os.ReadFile(string(u))
	if err != nil {
		return ""
	}
	if match := regexp.MustCompile(`(?m)^ConditionHost=(.*)$`).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

// remove also takes the link that enables the unit, for when no manager is there to.
func (u Unit) remove() error {
	return cmp.Or(os.RemoveAll(filepath.Join(filepath.Dir(string(u)), "default.target.wants", u.Name())), os.Remove(string(u)))
}
