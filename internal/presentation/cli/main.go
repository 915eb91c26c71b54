// Package cli is the sluice command. It reaches the engine only through the API.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"unicode/utf8"

	"github.com/spf13/cobra"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/home"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/presentation/client"
)

// App is what the program's main supplies.
type App struct {
	Version string
	// Daemon runs the engine until it is stopped or ctx ends.
	Daemon func(ctx context.Context, o DaemonOptions) error
	// Supervisor runs the system service until ctx ends.
	Supervisor func(ctx context.Context) error
	// Restore does the API's call of that name while no engine runs, as none can on a damaged database.
	Restore func(context.Context, *pb.RestoreRequest) (*pb.RestoreResponse, error)
}

// DaemonOptions are the flags of `sluice daemon`.
type DaemonOptions struct {
	OnDemand   bool // leave when idle
	TakeOver   bool // take the state over from another host
	HostIsGone bool // even if that host seems to have jobs
	WithParent bool // die with the parent process
}

// A program is the state of one invocation.
type program struct {
	App
	stdout, stderr *text.Printer
	json           bool
	remote         name
	// accepted is set once the command line has been parsed; any error before is bad usage.
	accepted bool
}

// Main runs the command in args, which leaves out the program's name, and
// returns the exit code.
func Main(args []string, app App) int {
	p := &program{App: app, stdout: text.NewPrinter(os.Stdout), stderr: text.NewPrinter(os.Stderr)}
	root := p.rootCommand()
	root.SetArgs(append([]string{}, args...)) // for nil, cobra would read os.Args
	command, err := root.ExecuteC()
	if err != nil && !p.accepted {
		err = usageError{command, err}
	}
	if err = cmp.Or(err, p.stdout.Flush()); err == nil {
		return 0
	}
	p.printError(err)
	return exitCode(err)
}

// Commands returns the tree of commands, to be described rather than run.
func Commands(app App) *cobra.Command { return (&program{App: app}).rootCommand() }

func (p *program) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sluice",
		Short: "Run workflows on this machine or on a cluster",
		Long: `Sluice runs workflows on this machine or on a cluster.

A background engine, started when first needed, does the work, so a run carries
on after you log out. Name a run by its id or by its name.`,
		Example: `  sluice run workflow.xml          run it and watch
  sluice status                    list your runs
  sluice why variants              see what holds one up
  sluice logs variants index -f    follow a job's output
  sluice rerun variants            run its failed jobs again`,
		Version:           p.Version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRunE: func(command *cobra.Command, args []string) error {
			p.accepted = true
			return cmp.Or(p.applyRemote(command), checkUTF8("the argument", args...))
		},
	}
	root.SetVersionTemplate("sluice {{.Version}}\n")
	p.addRemoteFlag(root)
	root.SetFlagErrorFunc(explainFlagError)
	cobra.EnableCommandSorting = false
	addGroup(root, "Run a workflow:", p.runCommand(), p.submitCommand(), p.waitCommand())
	addGroup(root, "Steer a run:", p.pauseCommand(), p.resumeCommand(), p.cancelCommand(), p.skipCommand(), p.rerunCommand(),
		p.priorityCommand(), p.limitCommand(), p.moveCommand())
	addGroup(root, "Look at runs:", p.statusCommand(), p.jobsCommand(), p.logsCommand(), p.whyCommand(), p.eventsCommand())
	addGroup(root, "Work on a file:", p.validateCommand(), p.expandCommand(), p.graphCommand(), p.convertCommand())
	addGroup(root, "Keep or remove runs:", p.rmCommand(), p.backupCommand(), p.restoreCommand())
	addGroup(root, "Manage the engine:", p.doctorCommand(), p.remoteCommand(), p.metricsCommand(), p.daemonCommand(), p.reloadCommand(), p.stopCommand(),
		p.serviceCommand())
	addGroup(root, "Serve all users of a host:", p.adminCommand(), p.supervisorCommand())
	root.AddCommand(p.versionCommand(), p.completionCommand())
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = knownCommand
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

func (p *program) addJSONFlag(command *cobra.Command) {
	command.Flags().BoolVar(&p.json, "json", false, "print JSON")
}

// withEngine makes the body of a command that talks to the engine.
func (p *program) withEngine(body func(ctx context.Context, engine *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		engine, err := p.engine()
		if err != nil {
			return err
		}
		defer engine.Close()
		return body(command.Context(), engine, args)
	}
}

// engine gives a client, which connects at its first call.
func (p *program) engine() (*client.Client, error) {
	if p.afar() {
		return p.remoteEngine()
	}
	h, err := home.Locate()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", client.ErrUnreachable, err)
	}
	engine := client.New(h)
	engine.Notify = p.notify
	return engine, nil
}

// notify tells the user something that is no part of the command's output.
func (p *program) notify(message string) { p.aside(text.Plain.Of("sluice: " + message)) }

// aside prints to standard error, after the output so far.
func (p *program) aside(lines ...text.Line) {
	_ = p.stdout.Flush()
	p.stderr.Print(lines...)
	_ = p.stderr.Flush()
}

// interruptible ends ctx at the first SIGINT or SIGTERM. A second one kills.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// checkUTF8 refuses text that the API cannot carry.
func checkUTF8(what string, texts ...string) error {
	for _, t := range texts {
		if !utf8.ValidString(t) {
			return badInput(fmt.Sprintf("%s %+q is not valid UTF-8", what, t), "Sluice needs names and paths in UTF-8")
		}
	}
	return nil
}
