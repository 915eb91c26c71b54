package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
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

func (p *program) remoteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "remote",
		SuggestFor: []string{"grant", "revoke", "token", "credentials"},
		Short:      "Let other machines and programs call the engine",
		Long: `Let machines and programs without your home folder call the engine, over TLS.
The engine listens from the first grant until the last is revoked or has expired.`,
		Example: `  sluice remote grant laptop              writes laptop.pem
  sluice --remote laptop.pem status       on the other machine
  sluice remote revoke laptop`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(p.grantCommand(), p.grantsCommand(), p.revokeCommand())
	return command
}

func (p *program) grantCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "grant NAME",
		Short: "Make credentials, and listen for them",
		Long: `Make credentials in one file, and have the engine listen for them. Unless they
are read-only, whoever has the file can run any command as you.`,
		Example: `  sluice remote grant laptop
  sluice remote grant dashboard --read-only --token --expires 30d
  sluice remote grant tunnel --listen 127.0.0.1:7433`,
		Args:              argsOfUse,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request, lifetime := new(pb.CreateGrantRequest), amount[time.Duration]{parse: workflow.ParseDuration}
	var output name
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&request.ReadOnly, "read-only", false, "allow only looking at runs, jobs and logs")
	flags.BoolVar(&request.Token, "token", false, "make a bearer token in place of a client certificate")
	flags.Var(&lifetime, "expires", "end them after `TIME`, such as 30d (default: never)")
	completeFlag(command, "expires")
	listen := addNameFlag(command, "listen", "listen on `ADDRESS`: HOST, :PORT or HOST:PORT (default: as SLUICE_LISTEN or the settings say)")
	flags.VarP(&output, "output", "o", "write them to `FILE`, or with - to standard output (default: NAME.pem)")
	p.addJSONFlag(command)
	command.RunE = p.withEngine(func(ctx context.Context, engine *client.Client, args []string) (err error) {
		if request.DefaultHost, err = home.OwnInterface(); err != nil {
			return badInput(err.Error(), "")
		}
		if request.Name, request.Listen = args[0], listen.String(); lifetime.value > 0 {
			request.Lifetime = durationpb.New(lifetime.value)
		}
		return p.grant(ctx, engine, request, cmp.Or(output.String(), request.Name+".pem"))
	})
	return command
}

func (p *program) grant(ctx context.Context, engine *client.Client, request *pb.CreateGrantRequest, path string) error {
	if path == "-" && p.json {
		return badInput("--json and --output - both need standard output", "leave one out")
	}
	reply, err := engine.CreateGrant(ctx, request)
	if err != nil {
		return err
	}
	if err := p.deliver(reply.Credentials, path); err != nil {
		_, undone := engine.RevokeGrant(ctx, request.Name) // nobody has its secret
		return cmp.Or(undone, err)
	}
	switch {
	case p.json:
		return shape.Write(p.stdout, shape.Granted{Grant: shape.OfGrant(reply.Grant), Address: reply.Address, File: path})
	case path != "-":
		report.Granted(p.stdout, reply, path)
	}
	return nil
}

// deliver writes a secret to standard output, or to a new file that only this user can read.
func (p *program) deliver(secret []byte, path string) error {
	if path == "-" {
		p.stdout.Text(string(secret))
		return p.stdout.Flush()
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return badInput(fmt.Sprintf("cannot make %s: %v", path, errors.Unwrap(err)), "name a new file with --output")
	}
	_, err = file.Write(secret)
	if err = cmp.Or(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

func (p *program) grantsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "list",
		Short:             "List the credentials, and say where the engine listens",
		Example:           "  sluice remote list --json | jq -r .address",
		Args:              argsOfUse,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: p.withEngine(func(ctx context.Context, engine *client.Client, _ []string) error {
			reply, err := engine.Grants(ctx)
			switch {
			case err != nil:
				return err
			case p.json:
				return shape.Write(p.stdout, shape.OfGrants(reply))
			}
			report.Grants(p.stdout, reply)
			return nil
		}),
	}
	p.addJSONFlag(command)
	return command
}

func (p *program) revokeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "revoke NAME",
		Short:             "Make credentials useless at once",
		Long:              "Make credentials useless, and end their open calls. Runs that they started carry on.",
		Example:           "  sluice remote revoke laptop",
		Args:              argsOfUse,
		ValidArgsFunction: p.completeGrant,
		RunE: p.withEngine(func(ctx context.Context, engine *client.Client, args []string) error {
			reply, err := engine.RevokeGrant(ctx, args[0])
			switch {
			case err != nil:
				return err
			case p.json:
				return shape.Write(p.stdout, shape.Revoked{Grant: shape.OfGrant(reply.Grant), Remaining: reply.Remaining})
			}
			report.Revoked(p.stdout, reply)
			return nil
		}),
	}
	p.addJSONFlag(command)
	return command
}

func (p *program) completeGrant(command *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	p.glance(command.Context(), func(ctx context.Context, engine *client.Client) {
		reply, _ := engine.Grants(ctx)
		for _, grant := range reply.GetGrants() {
			if len(args) == 0 && strings.HasPrefix(grant.Name, typed) {
				names = append(names, grant.Name)
			}
		}
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}
