package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/presentation/client"
)

func (p *program) limitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "limit RUN",
		SuggestFor: []string{"throttle"},
		Short:      "Change how much may run at once",
		Long: `Change how many jobs may be queued or running at once, in a run, in one of its
groups or on its site, or how many cores the run may use on the local site. A
lower limit stops no job that has started.`,
		Example: `  sluice limit variants --max-jobs 50
  sluice limit variants --group downloads --max-jobs 2
  sluice limit variants --max-jobs 0      lift the limit
  sluice limit variants --cores 16`,
	}
	var maxJobs, siteMaxJobs ceiling
	var cores count
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(&maxJobs, "max-jobs", "limit the run to N jobs at once; 0 lifts the limit")
	group := addNameFlag(command, "group", "apply --max-jobs to the group `NAME`, not to the run")
	flags.Var(&siteMaxJobs, "site-max-jobs", "limit the site to N jobs at once, over all runs; 0 lifts the limit")
	flags.Var(&cores, "cores", "let the run use N cores of the local site, which may exceed the machine")
	limits := []string{"max-jobs", "site-max-jobs", "cores"}
	for _, flag := range limits {
		completeFlag(command, flag)
	}
	command.Args = cobra.MatchAll(argsOfUse, func(*cobra.Command, []string) error {
		if *group != "" && maxJobs.jobs == nil {
			return errors.New("--group needs --max-jobs")
		}
		return nil
	}, needsFlag(limits...))
	p.steering(command, func(ctx context.Context, engine *client.Client, run *pb.Run, _ []string) (*pb.Change, report.Deed, error) {
		request := &pb.LimitRequest{Run: run.Id, MaxJobs: maxJobs.jobs, Group: group.String(), SiteMaxJobs: siteMaxJobs.jobs}
		if cores > 0 {
			request.Cores = new(int32(cores))
		}
		change, err := client.Steer(ctx, engine, pb.SluiceClient.Limit, request)
		return change, report.Deed{Jobless: "Allowed " + allowances(request, run.Site)}, err
	})
	command.ValidArgsFunction = p.completeRunAndJobs(0)
	return command
}

// allowances words new limits: "the run 5 jobs at once, and site slurm 200 jobs at once".
func allowances(request *pb.LimitRequest, site string) string {
	var parts []string
	allow := func(who string, jobs *int32) {
		switch {
		case jobs == nil:
		case *jobs == 0:
			parts = append(parts, who+" any number of jobs at once")
		default:
			parts = append(parts, who+" "+text.Count(*jobs, "job")+" at once")
		}
	}
	if request.Group != "" {
		allow("group "+request.Group, request.MaxJobs)
	} else {
		allow("the run", request.MaxJobs)
	}
	allow("site "+site, request.SiteMaxJobs)
	if request.Cores != nil {
		parts = append(parts, "the run "+text.Count(*request.Cores, "core"))
	}
	return strings.Join(parts, ", and ")
}
