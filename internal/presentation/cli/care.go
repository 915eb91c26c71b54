package cli

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/home"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/client"
	"sluice/internal/workflow"
)

func (p *program) rmCommand() *cobra.Command {
	request, age := new(pb.RemoveRequest), amount[time.Duration]{parse: workflow.ParseDuration}
	command := &cobra.Command{
		Use:        "rm [RUN...]",
		SuggestFor: []string{"remove", "delete", "purge", "clean", "prune"},
		Short:      "Remove ended runs and their logs",
		Long: `Remove ended runs for good, with their history, their saved environment and their
logs in .sluice. What their jobs wrote elsewhere stays. A name means the newest
run of that name. The setting "retention" removes old runs by itself.`,
		Example: `  sluice rm variants
  sluice rm --older-than 30d --dry-run
  sluice rm --older-than 30d --keep-logs`,
		Args: cobra.MatchAll(argsOfUse, func(_ *cobra.Command, args []string) error {
			if len(args) == 0 && age.value == 0 {
				return errors.New("rm needs either a RUN or --older-than")
			} else if len(args) > 0 && age.value != 0 {
				return errors.New("rm takes a RUN or --older-than, not both")
			}
			return nil
		}),
		ValidArgsFunction: func(command *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return p.completeRunAndJobs(0)(command, nil, typed)
		},
		RunE: p.withEngine(func(ctx context.Context, engine *client.Client, runs []string) error {
			if request.Runs = runs; age.value > 0 {
				request.OlderThan = durationpb.New(age.value)
			}
			reply, err := engine.Remove(ctx, request)
			if err != nil {
				return err
			} else if p.json {
				return shape.Write(p.stdout, shape.OfRemoval(reply, request.DryRun))
			}
			return report.Removal(p.stdout, reply, request.DryRun)
		}),
	}
	command.Flags().Var(&age, "older-than", "remove all that ended at least this `TIME` ago, such as 30d")
	command.Flags().BoolVar(&request.KeepLogs, "keep-logs", false, "leave their folders in .sluice")
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "only list them")
	completeFlag(command, "older-than")
	p.addJSONFlag(command)
	return command
}

// onFile completes a command whose one argument is a file that the engine opens.
func (p *program) onFile(command *cobra.Command, body func(ctx context.Context, engine *client.Client, path string) error) *cobra.Command {
	command.Args = argsOfUse
	command.RunE = p.withEngine(func(ctx context.Context, engine *client.Client, args []string) error {
		if args[0] == "-" {
			return badInput("a backup holds your runs' environments, so it goes through no pipe", "name a file")
		}
		path, err := filepath.Abs(args[0])
		if err == nil {
			err = checkUTF8("the path", path)
		}
		if err != nil {
			return err
		}
		return body(ctx, engine, path)
	})
	p.addJSONFlag(command)
	return command
}

func (p *program) backupCommand() *cobra.Command {
	return p.onFile(&cobra.Command{
		Use:        "backup FILE",
		SuggestFor: []string{"dump", "export", "snapshot"},
		Short:      "Save all runs to a file",
		Long: `Save all runs and their history, as they are at one moment, while they go on. Logs
are not included. The file holds the runs' environments, so only you can read it.
It replaces an earlier backup of the same runs, and no other file.`,
		Example: "  sluice backup ~/sluice.backup",
	}, func(ctx context.Context, engine *client.Client, path string) error {
		reply, err := engine.Backup(ctx, &pb.BackupRequest{Path: path})
		if err != nil {
			return err
		} else if p.json {
			return shape.Write(p.stdout, shape.Backup{File: path, Runs: reply.Runs, SizeBytes: reply.SizeBytes})
		}
		report.Backup(p.stdout, path, reply)
		return nil
	})
}

func (p *program) restoreCommand() *cobra.Command {
	return p.onFile(&cobra.Command{
		Use:        "restore FILE",
		SuggestFor: []string{"recover", "import", "repair"},
		Short:      "Bring runs back from a backup",
		Long: `Add the runs of a backup that the engine lacks, and leave alone those that it has.
An unfinished run comes back paused, as its jobs may have run since the backup
was made. A damaged database is first set aside under another name.`,
		Example: "  sluice restore ~/sluice.backup",
	}, func(ctx context.Context, engine *client.Client, path string) error {
		reply, err := p.restore(ctx, engine, &pb.RestoreRequest{Path: path})
		for _, aside := range reply.GetSetAside() {
			p.notify("a damaged file has been set aside as " + aside)
		}
		if err != nil {
			return err
		} else if p.json {
			return shape.Write(p.stdout, shape.OfRestoration(reply))
		}
		return report.Restoration(p.stdout, reply)
	})
}

// restore starts no engine beforehand: an empty one would stop the local jobs of runs that it does not know.
func (p *program) restore(ctx context.Context, engine *client.Client, request *pb.RestoreRequest) (*pb.RestoreResponse, error) {
	running := engine.Passive()
	defer running.Close()
	reply, err := running.Restore(ctx, request)
	if !errors.Is(err, client.ErrNoEngine) || p.afar() {
		return reply, err
	}
	switch reply, err = p.Restore(ctx, request); {
	case errors.Is(err, home.ErrBusy), errors.Is(err, home.ErrElsewhere):
		return engine.Restore(ctx, request)
	case err == nil && slices.ContainsFunc(reply.Restored, (*pb.Run).GetInDoubt):
		_, err = engine.Engine(ctx) // to follow what is under way
	}
	return reply, err
}
