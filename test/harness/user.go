package harness

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "sluice/api/sluice/v1"
	"sluice/internal/interface/socket"
)

// hangLimit only turns a hang into a failure.
const hangLimit = 4 * time.Minute

// awkwardName is the working directory's, so that every test tries the quoting of paths.
const awkwardName = "wörk 100%j 'x'"

// A User has a working directory and an engine of their own.
type User struct {
	t    testing.TB
	Dir  string
	Home string
	Site string
	Pack string // for Submit
	Env  []string
	// Prefix is a command that sluice is run under.
	Prefix []string

	guest *guest // nil for a user of this host
}

// NewUser returns a user of the local site, whose jobs and engine end with the test.
func NewUser(t testing.TB) *User {
	t.Helper()
	root, err := os.MkdirTemp(scratch, "user")
	if err != nil {
		t.Fatal(err)
	}
	u := &User{t: t, Dir: filepath.Join(root, awkwardName), Home: filepath.Join(root, "home"), Site: "local", Pack: "never"}
	u.Env = []string{"PATH=" + filepath.Dir(Binary(t)) + ":" + os.Getenv("PATH")}
	u.check(errors.Join(os.Mkdir(u.Dir, 0o755), os.Mkdir(u.Home, 0o700)))
	t.Cleanup(u.leave)
	return u
}

func (u *User) showLog() {
	if u.t.Failed() {
		log, _ := os.ReadFile(filepath.Join(u.Home, "engine.log"))
		u.t.Logf("the end of the engine's log:\n%s", log[max(0, len(log)-3000):])
	}
}

func (u *User) leave() {
	u.showLog()
	for _, run := range LiveRuns([]byte(u.Try("status", "--json").Stdout)) {
		u.t.Logf("left running:\n%s", u.Try("why", run).Stdout)
		u.Try("cancel", run)
	}
	u.Try("stop")
}

func (u *User) check(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

// Path is the user's PATH.
func (u *User) Path() (path string) {
	for _, entry := range u.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			path = value
		}
	}
	return path
}

// PutOnPath has the user's commands looked for in a folder first.
func (u *User) PutOnPath(folder string) { u.Env = append(u.Env, "PATH="+folder+":"+u.Path()) }

// Configure writes the user's settings.
func (u *User) Configure(toml string) {
	u.t.Helper()
	if u.guest != nil {
		u.guest.account.Write(".config/sluice/config.toml", toml)
		return
	}
	u.check(os.WriteFile(filepath.Join(u.Home, "config.toml"), []byte(toml), 0o600))
}

// Write makes a file in the working directory; one that starts with #! can be run.
func (u *User) Write(name, content string) {
	u.t.Helper()
	path := filepath.Join(u.Dir, name)
	if u.guest != nil {
		u.guest.account.Write(path, content)
		return
	}
	u.check(os.MkdirAll(filepath.Dir(path), 0o755))
	// A child forked meanwhile would hold the file open, which keeps it from running.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	u.check(os.WriteFile(path, []byte(content), 0o755))
}

// Read returns a file of the working directory, or "" if there is none.
func (u *User) Read(name string) string {
	content, _ := os.ReadFile(filepath.Join(u.Dir, name))
	return string(content)
}

// A Result is what a command did.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// environment keeps whatever the user runs from the real home, the network and a real remote engine.
func (u *User) environment() []string {
	return slices.Concat(os.Environ(), []string{"SLUICE_HOME=" + u.Home, "SLUICE_LISTEN=127.0.0.1:0", "SLUICE_REMOTE="}, u.Env)
}

// Command prepares a call of sluice.
func (u *User) Command(ctx context.Context, args ...string) *exec.Cmd {
	if u.guest != nil {
		return u.inside(ctx, append([]string{"sluice"}, args...))
	}
	argv := slices.Concat(u.Prefix, []string{Binary(u.t)}, args)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = u.Dir, u.environment()
	return cmd
}

// Try runs sluice.
func (u *User) Try(args ...string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := u.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Shell runs a line of bash that must succeed, as the user would beside Sluice, and returns its output, trimmed.
func (u *User) Shell(line string, args ...string) string {
	u.t.Helper()
	cmd := exec.Command("bash", append([]string{"-c", line, "bash"}, args...)...)
	cmd.Dir, cmd.Env = u.Dir, u.environment()
	if u.guest != nil {
		cmd = u.inside(context.Background(), cmd.Args)
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s: %v\n%s", line, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Exits runs sluice, expects an exit code, and returns all that it printed.
func (u *User) Exits(code int, args ...string) string {
	u.t.Helper()
	r := u.Try(args...)
	if r.Code != code {
		u.t.Fatalf("sluice %s exited with %d, want %d\n%s%s", strings.Join(args, " "), r.Code, code, r.Stdout, r.Stderr)
	}
	return r.Stdout + r.Stderr
}

// Submit starts a workflow made of the given elements, and returns the run's id.
func (u *User) Submit(elements string, flags ...string) string {
	u.t.Helper()
	u.Write("flow.xml", "<workflow>\n"+elements+"\n</workflow>")
	flags = append([]string{"submit", "flow.xml", "--site", u.Site, "--pack", u.Pack}, flags...)
	if u.Site == "local" && !slices.Contains(flags, "--cores") {
		flags = append(flags, "--cores", "8")
	}
	id, _, _ := strings.Cut(u.Exits(0, flags...), "\n")
	return id
}

// Dial connects to the engine whose state is in a folder.
func Dial(t testing.TB, state string) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient("passthrough:engine", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return socket.Dial(ctx, filepath.Join(state, "sluice.sock"))
		}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// API starts the engine if need be, and returns a client of it.
func (u *User) API() pb.SluiceClient {
	u.t.Helper()
	u.Exits(0, "status")
	return pb.NewSluiceClient(Dial(u.t, u.Engine().StateDirectory))
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	pause := 10 * time.Millisecond
	for deadline := time.Now().Add(hangLimit); !holds(); pause = min(2*pause, time.Second/2) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that ", what)
		}
		time.Sleep(pause)
	}
}
