package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/progress"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/client"
	"sluice/internal/workflow"
)

// A rerun is the flags of that command.
type rerun struct {
	program              *program
	file, queue, account *name
	params               params
	cores, nodes, gpus   count
	memory               amount[workflow.Size]
	walltime             amount[time.Duration]
	wait                 bool
}

func (p *program) rerunCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "rerun RUN [PATTERN...]",
		SuggestFor: []string{"retry", "restart", "resubmit", "redo"},
		Short:      "Run jobs again, with everything downstream",
		Long: `Run again the jobs that match a PATTERN, or with none those that failed, were
cancelled or are stuck in a queue, and everything downstream of them. The run
keeps its id, directory and environment, also after it has ended.

The workflow is the one that was saved with the run, unless --file gives an edited
one or --set has the run's own file read again.` + aboutPatterns,
		Example: `  sluice rerun variants
  sluice rerun variants 'align-*' --memory 32G --walltime 4h
  sluice rerun variants --file workflow.xml --wait
  sluice rerun variants index --set ref=hg19.fa`,
	}
	r := addRerunFlags(command)
	r.program = p
	atOnce := p.steering(command, r.send).RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if !r.wait {
			return atOnce(command, args)
		}
		return p.withRun(func(ctx context.Context, engine *client.Client, run *pb.Run, patterns []string) error {
			return p.rerunAndFollow(ctx, engine, run, patterns, r)
		})(command, args)
	}
	return command
}

func addRerunFlags(command *cobra.Command) *rerun {
	r := &rerun{file: new(name)}
	r.memory.parse, r.walltime.parse = workflow.ParseSize, workflow.ParseDuration
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(r.file, "file", "take the workflow from `FILE` from now on")
	_ = command.MarkFlagFilename("file", workflowExtensions...)
	r.params = addSetFlag(command)
	flags.Var(&r.cores, "cores", "ask for N cores on each node")
	flags.Var(&r.nodes, "nodes", "ask for N nodes")
	flags.Var(&r.gpus, "gpus", "ask for N GPUs on each node")
	flags.Var(&r.memory, "memory", "ask for `SIZE` of memory on each node, such as 16G")
	flags.Var(&r.walltime, "walltime", "ask for `TIME`, such as 2h30m")
	for _, flag := range []string{"cores", "nodes", "gpus", "memory", "walltime"} {
		completeFlag(command, flag)
	}
	r.queue = addNameFlag(command, "queue", "submit to `QUEUE`")
	r.account = addNameFlag(command, "account", "charge `ACCOUNT`")
	flags.BoolVar(&r.wait, "wait", false, "follow the run to its end, and exit as \"sluice run\" does")
	return r
}

func (r *rerun) send(ctx context.Context, engine *client.Client, run *pb.Run, patterns []string) (*pb.Change, report.Deed, error) {
	deed := report.Deed{Verb: "Rerunning", Jobless: "Updated the run's workflow"}
	request := &pb.RerunRequest{
		Run: run.Id, Patterns: patterns, Params: r.params, Queue: r.queue.String(), Account: r.account.String(), Resources: r.resources(),
	}
	reread := *r.file != "" || len(r.params) > 0
	if reread {
		edit, err := r.program.load(ctx, engine, run, r.file.String(), r.params)
		if err != nil {
			return nil, deed, err
		}
		request.Document, request.Files, request.Globs = edit.Document, edit.Files, edit.Globs
	}
	change, err := client.Steer(ctx, engine, pb.SluiceClient.Rerun, request)
	if r.program.afar() { // the run's paths mean nothing here
		return change, deed, err
	}
	if err == nil && !reread && editedSinceRead(run) {
		change.Notes = append(change.Notes, report.UnusedEdit(run, patterns, pathFromHere(run, run.File)))
	}
	return change, deed, locateProblems(run, err)
}

// resources is nil if no flag asks for other ones.
func (r *rerun) resources() *pb.Resources {
	if r.cores == 0 && r.nodes == 0 && r.gpus == 0 && r.memory.value == 0 && r.walltime.value == 0 {
		return nil
	}
	return &pb.Resources{
		Nodes: int32(r.nodes), Cores: int32(r.cores), Gpus: int32(r.gpus),
		MemoryBytes: int64(r.memory.value), Walltime: durationpb.New(r.walltime.value),
	}
}

func (p *program) rerunAndFollow(ctx context.Context, engine *client.Client, run *pb.Run, patterns []string, r *rerun) error {
	since, out := time.Now(), p.progressOutput()
	change, deed, err := r.send(ctx, engine, run, patterns)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	report.Changed(out, change, deed)
	switch change.Run, err = progress.Follow(ctx, out, engine, change.Run, since); {
	case err != nil:
	case p.json:
		err = verdict(change.Run, shape.Write(p.stdout, shape.OfChange(change)))
	default:
		err = p.conclude(ctx, engine, change.Run)
	}
	return p.explainInterrupt(ctx, run.Id, err)
}
