// Package pbs drives OpenPBS, PBS Professional and Torque through their commands.
package pbs

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/internal/interface/command"
	"sluice/internal/workflow"
)

// A Cluster is the PBS that an environment leads to, by PATH and the server's address.
type Cluster struct{ Env workflow.Environment }

// A flavour is what qstat says that it is.
type flavour struct {
	torque  bool // else OpenPBS or PBS Professional, which speak alike
	version string
}

var (
	errForeign = errors.New("qstat --version names neither OpenPBS, PBS Professional nor Torque")

	pbsVersion    = regexp.MustCompile(`(?m)^pbs_version = (\S+)`)
	torqueVersion = regexp.MustCompile(`(?m)^[Vv]ersion: (\d\S*)`)

	flavours sync.Map // by Identity
)

// flavour asks each installation once. That needs no server.
func (c Cluster) flavour(ctx context.Context) (flavour, error) {
	if known, ok := flavours.Load(c.Identity()); ok {
		return known.(flavour), nil
	}
	out, err := c.call(ctx, "qstat", "--version")
	var f flavour
	if m := pbsVersion.FindStringSubmatch(out.Stdout); m != nil {
		f = flavour{version: "PBS " + m[1]}
	} else if m := torqueVersion.FindStringSubmatch(out.Stderr + "\n" + out.Stdout); m != nil {
		f = flavour{torque: true, version: "Torque " + m[1]}
	} else if err != nil {
		return f, fmt.Errorf("qstat --version: %w", err)
	} else {
		return f, errForeign
	}
	flavours.Store(c.Identity(), f)
	return f, nil
}

// glance is flavour for callers that cannot wait.
func (c Cluster) glance() (flavour, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return c.flavour(ctx)
}

// Present reports whether PBS's commands are installed. Slurm and Grid Engine have
// commands of the same names, which do not count.
func (c Cluster) Present() bool {
	qsub := command.LookPath(c.Env, "qsub")
	if qsub == "" || command.LookPath(c.Env, "qstat") == "" {
		return false
	}
	_, err := c.glance()
	beside := workflow.Environment{"PATH=" + filepath.Dir(qsub)}
	return err == nil || !errors.Is(err, errForeign) && command.LookPath(beside, "sbatch")+command.LookPath(beside, "qconf") == ""
}

// Commands names those that Sluice runs on the engine's host.
func (Cluster) Commands() []string {
	return []string{"qsub", "qstat", "qselect", "qdel", "qhold", "qrls", "qsig", "qalter", "qmove", "pbsnodes"}
}

// Version names the system.
func (c Cluster) Version(ctx context.Context) (string, error) {
	f, err := c.flavour(ctx)
	return f.version, err
}

// Identity is equal for environments that lead to one cluster.
func (c Cluster) Identity() string {
	qsub, _ := filepath.EvalSymlinks(command.LookPath(c.Env, "qsub"))
	return strings.Join([]string{qsub, c.Env.Get("PBS_CONF_FILE"), c.Env.Get("PBS_SERVER"), c.Env.Get("PBS_DEFAULT")}, "\n")
}

// call runs a command in /, because qsub and qstat mangle the names of odd directories.
func (c Cluster) call(ctx context.Context, name string, args ...string) (command.Output, error) {
	return command.Run(ctx, workflow.Context{Env: c.Env}, "/", name, args...)
}

// complaint tells PBS's errors from the banners of a site's wrappers.
var complaint = regexp.MustCompile(`^(q[a-z]+|pbs\w+|auth):|(?i:(cannot|couldn't|unable to) connect|connection (refused|reset|timed out))`)

// unknownJob is the exit code for an id that the server lacks. Torque may give no message.
const unknownJob = 153

// run fails on any complaint but those that harmless matches, and returns those. The
// exit code says little: it is that of the last id, and 0 after some errors.
func (c Cluster) run(ctx context.Context, harmless *regexp.Regexp, name string, args ...string) (stdout string, excused []string, err error) {
	out, err := c.call(ctx, name, args...)
	var complaints []string
	for line := range strings.SplitSeq(out.Stderr, "\n") {
		if harmless != nil && harmless.MatchString(line) {
			excused = append(excused, line)
		} else if complaint.MatchString(line) {
			complaints = append(complaints, line)
		}
	}
	switch {
	case out.Code >= 0 && len(complaints) > 0:
		return "", excused, errors.New(command.LastLines(strings.Join(slices.Compact(complaints), "\n")))
	case out.Code >= 0 && len(excused) > 0, harmless != nil && out.Code == unknownJob && out.Stderr == "":
		err = nil
	}
	return out.Stdout, excused, err
}
