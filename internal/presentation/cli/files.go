package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/diagram"
	"sluice/internal/presentation/reader"
	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

func (p *program) read(file string, values params) (*workflow.Workflow, *reader.Bundle, error) {
	w, bundle, err := reader.Load(file, values)
	p.showPrinted(bundle)
	return w, bundle, err
}

func (p *program) showPrinted(bundle *reader.Bundle) {
	p.stderr.Text(string(bundle.Printed))
	_ = p.stderr.Flush()
}

func (p *program) validateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "validate FILE",
		SuggestFor: []string{"check", "lint"},
		Short:      "Check a workflow and sum it up",
		Long: `Check a workflow and list every problem, or count its jobs and dependencies.
Times come from each job's estimate, else its walltime.`,
		Example: `  sluice validate workflow.xml
  sluice validate workflow.xml --site slurm`,
		Args:              argsOfUse,
		ValidArgsFunction: completeWorkflowFile,
	}
	var site string
	addSiteFlag(command, &site, "also ask whether `SITE` can meet every job's request")
	values := addSetFlag(command)
	p.addJSONFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		w, bundle, err := p.read(args[0], values)
		if err == nil && site != "" {
			err = p.checkSite(command.Context(), bundle, values, site)
		}
		if problems, ok := errors.AsType[workflow.Problems](err); ok && p.json {
			_ = shape.Write(p.stdout, shape.Invalid(problems))
		}
		switch {
		case err != nil:
			return err
		case p.json:
			return shape.Write(p.stdout, shape.Valid(w.Name, graph.Summarize(w)))
		}
		report.Valid(p.stdout, args[0], site, graph.Summarize(w))
		return nil
	}
	return command
}

func (p *program) checkSite(ctx context.Context, bundle *reader.Bundle, values params, site string) error {
	request, err := newRequest(bundle, values, site)
	if p.afar() {
		request, err = pack(bundle, values, site)
		request.Directory = "/" // any will do
	}
	if err != nil {
		return err
	}
	engine, err := p.engine()
	if err != nil {
		return err
	}
	defer engine.Close()
	// The engine makes all its checks before it sends the first script.
	for script, err := range engine.DryRun(ctx, request) {
		if script.GetUnchecked() {
			return fmt.Errorf("%s is valid, but site %s does not answer, so its requests were not checked", bundle.Path, site)
		}
		return err
	}
	return nil
}

// reading completes a command that reads its FILE and hands the workflow to then.
func (p *program) reading(command *cobra.Command, then func(*workflow.Workflow) error) *cobra.Command {
	values := addSetFlag(command)
	command.Args, command.ValidArgsFunction = argsOfUse, completeWorkflowFile
	command.RunE = func(_ *cobra.Command, args []string) error {
		w, _, err := p.read(args[0], values)
		if err != nil {
			return err
		}
		return then(w)
	}
	return command
}

func (p *program) expandCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "expand FILE",
		Short: "List the jobs that a workflow makes",
		Long:  "List the jobs that a workflow makes, in document order, with its loops unrolled.",
		Example: `  sluice expand workflow.xml
  sluice expand workflow.xml --set ref=hg19.fa --json | jq '.jobs[0].env'`,
	}
	p.addJSONFlag(command)
	return p.reading(command, p.expand)
}

func (p *program) expand(w *workflow.Workflow) error {
	if !p.json {
		report.Expansion(p.stdout, w)
		return nil
	}
	jobs := func(yield func(workflow.JobIndex, error) bool) {
		for j := range w.Jobs {
			if !yield(workflow.JobIndex(j), nil) {
				return
			}
		}
	}
	return shape.WriteList(p.stdout, "jobs", jobs, func(j workflow.JobIndex) shape.PlannedJob { return shape.OfPlannedJob(w, j) })
}

func (p *program) graphCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "graph FILE",
		SuggestFor: []string{"dag", "dot", "draw"},
		Short:      "Draw a workflow's dependencies",
		Example: `  sluice graph workflow.xml | dot -Tsvg > workflow.svg
  sluice graph workflow.xml --format mermaid`,
	}
	format := addChoiceFlag(command, "format", "the language of the drawing", "dot", "mermaid")
	return p.reading(command, func(w *workflow.Workflow) error {
		if format.word == "mermaid" {
			return diagram.Mermaid(p.stdout, w)
		}
		return diagram.DOT(p.stdout, w)
	})
}

func (p *program) convertCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "convert FILE",
		SuggestFor:        []string{"import"},
		Short:             "Print a script, Pegasus DAX or WfFormat file as Sluice XML",
		Example:           "  sluice convert montage.dax > montage.xml\n  sluice convert sweep.star --set n=10",
		Args:              argsOfUse,
		ValidArgsFunction: completeWorkflowFile,
	}
	values := addSetFlag(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		defer p.stderr.Flush()
		return reader.Convert(args[0], values, p.stdout, p.stderr)
	}
	return command
}
