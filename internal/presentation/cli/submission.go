package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/client"
	"sluice/internal/presentation/reader"
)

// A submission is the flags that run and submit share.
type submission struct {
	flags          *pflag.FlagSet
	site, name     string
	dir            *name
	params         params
	maxJobs, cores count
	priority       int32
	replay         float64
	pack           *choice
	dryRun         bool
}

var packings = map[string]pb.Pack{"auto": pb.Pack_PACK_AUTO, "always": pb.Pack_PACK_ALWAYS, "never": pb.Pack_PACK_NEVER}

func addSubmissionFlags(command *cobra.Command) *submission {
	flags := command.Flags()
	flags.SortFlags = false
	s := &submission{flags: flags}
	addSiteFlag(command, &s.site, "run on `SITE` (default: as configured, else the host's batch system, else local)")
	s.dir = addDirFlag(command, "run the jobs in the directory `DIR`")
	s.params = addSetFlag(command)
	flags.StringVar(&s.name, "name", "", "call the run `NAME` (default: the workflow's name)")
	flags.Int32Var(&s.priority, "priority", 0, "give the run priority `N`; higher goes first")
	flags.Var(&s.maxJobs, "max-jobs", "have at most N jobs queued or running at once")
	flags.Var(&s.cores, "cores", "give the local site N cores, which may exceed the machine")
	s.pack = addChoiceFlag(command, "pack", "which jobs share pilot allocations: short ones, all that can, or none", "auto", "always", "never")
	flags.Float64Var(&s.replay, "replay", 0, "have each job sleep for its estimate times `SCALE`, in place of its command")
	flags.BoolVar(&s.dryRun, "dry-run", false, "print the scripts and run nothing")
	for _, name := range []string{"name", "priority", "max-jobs", "cores", "replay"} {
		completeFlag(command, name)
	}
	return s
}

func addSiteFlag(command *cobra.Command, site *string, usage string) {
	command.Flags().StringVar(site, "site", "", usage)
	_ = command.RegisterFlagCompletionFunc("site", completeSites)
}

// request reads and checks a workflow, so that bad input never starts an engine.
func (p *program) request(ctx context.Context, engine *client.Client, s *submission, file string) (*pb.SubmitRequest, error) {
	if s.replay < 0 || math.IsNaN(s.replay) || math.IsInf(s.replay, 0) {
		return nil, badInput(fmt.Sprintf("--replay %v is no scale", s.replay), "use a number from 0 up, such as 0.01")
	}
	if err := checkUTF8("--name", s.name); err != nil {
		return nil, err
	}
	dir, err := p.directory(s.dir)
	if err != nil {
		return nil, err
	}
	request, err := p.load(ctx, engine, &pb.Run{Directory: dir, Site: s.site}, file, s.params)
	if err != nil {
		return nil, err
	}
	request.Directory = cmp.Or(dir, request.Directory)
	request.Name, request.MaxJobs, request.Cores = s.name, int32(s.maxJobs), int32(s.cores)
	request.Pack = packings[s.pack.word]
	if s.flags.Changed("priority") {
		request.Priority = &s.priority
	}
	if s.flags.Changed("replay") {
		request.Replay = &s.replay
	}
	return request, nil
}

// load reads a workflow for a run, which has no directory if it is to have this one.
func (p *program) load(ctx context.Context, engine *client.Client, run *pb.Run, file string, values params) (*pb.SubmitRequest, error) {
	switch {
	case p.afar():
		return p.loadAfar(ctx, engine, run, file, values)
	case run.Directory != "":
		if err := engine.CheckDirectory(ctx, run.Directory); err != nil {
			return nil, err
		}
		request, err := p.loadEdit(run, file, values)
		return request, locateProblems(run, err)
	}
	_, bundle, err := p.read(file, values)
	if err != nil {
		return nil, err
	}
	return newRequest(bundle, values, run.Site)
}

// newRequest packs a workflow with the surroundings in which its jobs are to run.
func newRequest(bundle *reader.Bundle, values params, site string) (*pb.SubmitRequest, error) {
	directory, environment, err := surroundings()
	if err != nil {
		return nil, err
	}
	var stack syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_STACK, &stack) // fails only on a bad pointer
	request, err := pack(bundle, values, site)
	request.Directory, request.Environment, request.Umask, request.StackLimit = directory, environment, new(umask()), stack.Cur
	return request, err
}

// pack makes a request that has nothing of this process.
func pack(bundle *reader.Bundle, values params, site string) (*pb.SubmitRequest, error) {
	request := &pb.SubmitRequest{Params: values, Site: site}
	paths := slices.Sorted(maps.Keys(bundle.Files))
	for _, path := range paths {
		if file := (&pb.File{Path: path, Content: bundle.Files[path]}); path == bundle.Path {
			request.Document = file
		} else {
			request.Files = append(request.Files, file)
		}
	}
	for pattern, matches := range bundle.Globs {
		request.Globs = append(request.Globs, &pb.Glob{Pattern: pattern, Matches: matches})
		paths = append(append(paths, pattern), matches...)
	}
	return request, cmp.Or(
		checkUTF8("the path", paths...),
		checkUTF8("--site", site),
		checkUTF8("--set", slices.AppendSeq(slices.Collect(maps.Keys(values)), maps.Values(values))...),
	)
}

// surroundings gives this process's directory and environment, as the API takes them.
func surroundings() (directory string, environment [][]byte, err error) {
	if directory, err = os.Getwd(); err != nil {
		return "", nil, fmt.Errorf("finding the working directory: %w", err)
	}
	for _, variable := range os.Environ() {
		environment = append(environment, []byte(variable))
	}
	return directory, environment, checkUTF8("the working directory", directory)
}

// umask can only be read by setting it.
func umask() uint32 {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return uint32(mask)
}
