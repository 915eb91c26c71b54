// Package tether is a user's side of the system service: finding it, and keeping an engine tied to it.
//
// An engine connects to the supervisor, so root never follows a user's path. It writes Reports
// as lines of JSON. The supervisor writes Terms in the same way, and sends the connections of
// callers. The two may be of different versions, so fields are only ever added.
package tether

import (
	"errors"
	"io/fs"
	"os"

	"sluice/internal/workflow"
)

// The service's files. Only root can write them.
const (
	RunDir = "/run/sluice"
	// CallerSocket leads each user to their own engine.
	CallerSocket = RunDir + "/sluice.sock"
	AdminSocket  = RunDir + "/admin.sock"
	EngineSocket = RunDir + "/engines.sock"

	StateDir = "/var/lib/sluice"
	// DrainFile holds the reason for a drain. An engine that starts while the supervisor is away reads it too.
	DrainFile = StateDir + "/drained"
)

// A Stage is how far an engine has got.
type Stage string

// The stages. All but the first two end the connection; without one of them, the engine has died.
const (
	// Starting is answered with Terms.
	Starting Stage = "starting"
	Ready    Stage = "ready"
	// Done has nothing to come back for.
	Done Stage = "done"
	// Stopped was told to, and has.
	Stopped Stage = "stopped"
	// Outdated is to be brought back, since its program has been replaced.
	Outdated Stage = "outdated"
	Failed   Stage = "failed"
	// Elsewhere has failed because another host has the user's engine.
	Elsewhere Stage = "elsewhere"
)

// A Report is what an engine says of itself.
type Report struct {
	Stage   Stage  `json:"stage"`
	Version string `json:"version,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// MaxFailure bounds a Report's Failure, in bytes.
const MaxFailure = 2000

// Drained returns the terms' words for a drain, or "" if there is none.
func Drained() (string, error) {
	reason, err := os.ReadFile(DrainFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case len(reason) == 0:
		return "the administrator has drained the service", err
	}
	return "the administrator has drained the service: " + string(reason), nil
}

func termsWithoutSupervisor() (terms workflow.Terms) {
	terms.Drained, _ = Drained() // as good as none, where this user may not even look
	return terms
}
