package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/client"
	"sluice/internal/workflow"
)

func (p *program) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "doctor",
		SuggestFor: []string{"diagnose", "health", "test"},
		Short:      "Check a site and say what to fix",
		Long: `Check the settings, the engine's folders, and a site's commands and queues. Then
run one tiny test job from this directory, to see that a compute node shares the
directory, can run Sluice's worker and reaches the engine.

Exits 0 if nothing needs fixing and 1 if something does.`,
		Example: `  sluice doctor
  sluice doctor --site gpu --timeout 20m
  sluice doctor --quick --json`,
		Args:              argsOfUse,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request, timeout := new(pb.DoctorRequest), ""
	addSiteFlag(command, &request.Site, "check `SITE` (default: the one that run would use)")
	dir := addDirFlag(command, "run the test job in the directory `DIR`")
	command.Flags().BoolVar(&request.Quick, "quick", false, "run no test job")
	command.Flags().StringVar(&timeout, "timeout", "2m", "wait for the test job for at most `DURATION`")
	completeFlag(command, "timeout")
	p.addJSONFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		limit, err := workflow.ParseDuration(timeout)
		if err != nil || limit == 0 {
			return badInput(fmt.Sprint("--timeout: ", cmp.Or(err, errors.New("it must be more than zero"))), "")
		}
		request.Timeout = durationpb.New(limit)
		chosen, err := p.directory(dir)
		if err == nil && !p.afar() {
			request.Directory, request.Environment, err = surroundings()
		}
		request.Directory = cmp.Or(chosen, request.Directory)
		if err := cmp.Or(err, checkUTF8("--site", request.Site)); err != nil {
			return err
		}
		ctx, stop := interruptible(command.Context())
		defer stop()
		return p.doctor(ctx, request)
	}
	return command
}

func (p *program) doctor(ctx context.Context, request *pb.DoctorRequest) error {
	progress := p.stdout
	if p.json {
		progress = p.stderr
	}
	var findings []*pb.Finding
	found := func(f *pb.Finding) {
		findings = append(findings, f)
		report.Finding(progress, f)
	}
	switch err := p.examine(ctx, request, found); {
	case ctx.Err() != nil:
		p.notify("interrupted; the engine cancels the test job and removes its files")
		return errInterrupted
	case errors.Is(err, client.ErrUnreachable):
		found(&pb.Finding{Check: "engine", Verdict: pb.Verdict_VERDICT_PROBLEM, Detail: strings.ReplaceAll(err.Error(), "\n", "; ")})
	case err != nil:
		return err
	}
	diagnosis := shape.OfFindings(findings)
	if !p.json {
		report.Diagnosis(p.stdout, findings)
	} else if err := shape.Write(p.stdout, diagnosis); err != nil {
		return err
	}
	if !diagnosis.OK {
		return errRunFailed
	}
	return nil
}

func (p *program) examine(ctx context.Context, request *pb.DoctorRequest, found func(*pb.Finding)) error {
	engine, err := p.engine()
	if err != nil {
		return err
	}
	defer engine.Close()
	for finding, err := range engine.Doctor(ctx, request) {
		if err != nil {
			return err
		}
		found(finding)
	}
	return nil
}
