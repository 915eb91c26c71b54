package cli

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/home"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/presentation/client"
)

const (
	manyJobs       = math.MaxInt
	maxCompletions = 1000
)

func (p *program) completionCommand() *cobra.Command {
	shells := []string{"bash", "zsh", "fish"}
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a script that completes commands, runs and jobs",
		Long:  "Print a script for bash, zsh or fish that completes commands, flags, runs and jobs.",
		Example: `  source <(sluice completion bash)    # in ~/.bashrc
  source <(sluice completion zsh)     # in ~/.zshrc, after compinit
  sluice completion fish > ~/.config/fish/completions/sluice.fish`,
		ValidArgs: shells,
		Args:      cobra.MatchAll(argsOfUse, func(_ *cobra.Command, args []string) error { return checkOneOf(args[0], shells) }),
		RunE: func(command *cobra.Command, args []string) error {
			switch args[0] {
			case "bash":
				return command.Root().GenBashCompletionV2(p.stdout, true)
			case "zsh":
				return command.Root().GenZshCompletion(p.stdout)
			default:
				return command.Root().GenFishCompletion(p.stdout, true)
			}
		},
	}
}

// completeFlag offers these words, which may be none, in place of file names.
func completeFlag(command *cobra.Command, flag string, words ...string) {
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

var workflowExtensions = []string{"xml", "star", "dax", "json"}

func completeWorkflowFile(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return workflowExtensions, cobra.ShellCompDirectiveFilterFileExt
}

func completeSites(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	h, err := home.Locate()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	config, _ := h.Config() // Locate has checked it
	return slices.Sorted(maps.Keys(config.Sites)), cobra.ShellCompDirectiveNoFileComp
}

// completeRunAndJobs completes a run, and after it up to maxJobs of its jobs.
func (p *program) completeRunAndJobs(maxJobs int) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		p.glance(command.Context(), func(ctx context.Context, engine *client.Client) {
			if len(args) == 0 {
				words = runsStartingWith(ctx, engine, typed)
			} else if len(args) <= maxJobs {
				words = jobsStartingWith(ctx, engine, args[0], typed)
			}
		})
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func runsStartingWith(ctx context.Context, engine *client.Client, typed string) []cobra.Completion {
	var words []cobra.Completion
	offered := map[string]bool{"": true}
	for run, err := range engine.Runs(ctx) {
		if err != nil || len(words) >= maxCompletions {
			break
		}
		for _, word := range []string{run.Id, run.Name} {
			if strings.HasPrefix(word, typed) && !offered[word] {
				offered[word] = true
				words = append(words, completion(word, report.Title(run).String()+" "+shape.Word(run.State)))
			}
		}
	}
	return words
}

func jobsStartingWith(ctx context.Context, engine *client.Client, run, typed string) []cobra.Completion {
	var words []cobra.Completion
	for job, err := range engine.Jobs(ctx, &pb.ListJobsRequest{Run: run, Patterns: []string{typed + "*"}}) {
		if err != nil || len(words) >= maxCompletions {
			break
		}
		words = append(words, completion(job.Id, shape.Word(job.State)))
	}
	return words
}

func completion(word, description string) cobra.Completion {
	return cobra.CompletionWithDesc(text.Plain.Of(word).String(), description)
}
