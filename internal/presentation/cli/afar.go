package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/grants"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/client"
	"sluice/internal/presentation/reader"
	"sluice/internal/workflow"
)

const maxCredentialsBytes = 64 << 10

func (p *program) addRemoteFlag(root *cobra.Command) {
	root.PersistentFlags().Var(&p.remote, "remote", "call the engine that granted the credentials in `FILE` (default: $SLUICE_REMOTE)")
}

// hostCommands act on this host without asking an engine.
var hostCommands = []string{"admin", "daemon", "service", "supervisor"}

// applyRemote keeps a command that was meant for another machine, and the hints after it, off this one.
func (p *program) applyRemote(command *cobra.Command) error {
	if p.remote != "" {
		report.Invocation += " --remote " + workflow.Quote(p.remote.String())
	}
	if words := strings.Fields(command.CommandPath()); p.afar() && len(words) > 1 && slices.Contains(hostCommands, words[1]) {
		return badInput("`sluice "+words[1]+"` acts only on this host", "leave out --remote, and unset SLUICE_REMOTE")
	}
	return nil
}

func (p *program) credentialsFile() string {
	return cmp.Or(p.remote.String(), os.Getenv("SLUICE_REMOTE"))
}

// afar tells whether the engine is another machine's, whose files and surroundings are not these.
func (p *program) afar() bool { return p.credentialsFile() != "" }

func (p *program) remoteEngine() (*client.Client, error) {
	path := p.credentialsFile()
	file, err := os.Open(path)
	if err != nil {
		return nil, badInput(fmt.Sprintf("cannot read the credentials in %s: %v", path, errors.Unwrap(err)), "--remote and SLUICE_REMOTE name a file from `sluice remote grant`")
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxCredentialsBytes))
	credentials, damage := grants.ParseCredentials(content)
	if err := cmp.Or(err, damage); err != nil {
		return nil, badInput(fmt.Sprintf("%s holds no usable credentials: %v", path, err), "copy it again, or make another with `sluice remote grant`")
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode()&0o004 != 0 {
		p.notify("others can read your credentials; run: chmod 600 " + workflow.Quote(path))
	}
	engine := client.Remote(credentials)
	engine.Notify = p.notify
	return engine, nil
}

// loadAfar reads a workflow here for a run over there. The file stands in for the
// run's own, or else lies in its directory, and its globs are matched on that host.
func (p *program) loadAfar(ctx context.Context, engine *client.Client, run *pb.Run, file string, values params) (*pb.SubmitRequest, error) {
	if file == "" {
		return nil, badInput("the run's own file cannot be read from another machine", "give a copy of it with --file")
	}
	var failure error
	document := reader.Afar{Path: file, Match: func(pattern string) (matches []string, _ error) {
		if failure = cmp.Or(failure, checkUTF8("the pattern", pattern)); failure == nil {
			matches, failure = engine.MatchGlob(ctx, run.Directory, pattern)
		}
		return matches, failure
	}}
	document.Folder, _ = filepath.Split(run.File)
	var bundle *reader.Bundle
	all, err := reader.Reread(run.Params, values, func(params map[string]string) (err error) {
		bundle, err = document.Load(params)
		return err
	})
	p.showPrinted(bundle)
	if err := cmp.Or(failure, err); err != nil {
		return nil, err
	}
	return pack(bundle, all, run.Site)
}

// directory makes the value of --dir absolute. It is empty for the working directory.
func (p *program) directory(dir *name) (string, error) {
	switch path := dir.String(); {
	case p.afar() && !filepath.IsAbs(path):
		return "", badInput("a remote engine needs the absolute path of a directory on its host", "give it with --dir")
	case path == "":
		return "", nil
	default:
		return filepath.Abs(path)
	}
}

func addDirFlag(command *cobra.Command, usage string) *name {
	dir := new(name)
	command.Flags().Var(dir, "dir", usage+" (default: this one; with --remote, it must be given)")
	_ = command.MarkFlagDirname("dir")
	return dir
}
