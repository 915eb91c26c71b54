// Package cluster starts a real, private Slurm on this host's loopback.
package cluster

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"text/template"
	"time"
)

// The size of the cluster.
const (
	Nodes        = 4
	CoresPerNode = 8
)

//go:embed slurm.conf
var configTemplate string

// A Cluster is a running controller with its nodes.
type Cluster struct {
	// Prefix is a command that others must run under to reach the cluster, if any.
	Prefix []string

	name, dir string
	mungeDir  string
	daemons   map[string]*exec.Cmd
	started   []string
}

func newCluster(name, dir string) *Cluster {
	return &Cluster{name: name, dir: dir, mungeDir: dir, daemons: map[string]*exec.Cmd{}}
}

// Unavailable says why this host cannot run a cluster, or returns nil.
func Unavailable() error {
	if err := installed("slurmctld slurmd slurm-client munge", "slurmctld", "slurmd", "munged", "sbatch"); err != nil {
		return err
	}
	// Slurm's daemons listen on the address of the host's name.
	host, _ := os.Hostname()
	if address, err := net.ResolveIPAddr("ip4", host); err != nil || !address.IP.IsLoopback() {
		return fmt.Errorf("the host name %s does not resolve to loopback", host)
	}
	return nil
}

func installed(packages string, programs ...string) error {
	for _, program := range programs {
		if _, err := exec.LookPath(locate(program)); err != nil {
			return fmt.Errorf("%s is not installed (Debian: %s)", program, packages)
		}
	}
	return nil
}

func locate(program string) string {
	path, _ := exec.LookPath(program)
	return cmp.Or(path, filepath.Join("/usr/sbin", program))
}

// Start runs a cluster in dir. It has Slurm's defaults, but for the extra lines.
func Start(dir string, extra ...string) (*Cluster, error) {
	return StartUnder(nil, dir, extra...)
}

// StartUnder is Start with every daemon run under a prefix.
func StartUnder(prefix []string, dir string, extra ...string) (*Cluster, error) {
	c := newCluster("sluice", dir)
	c.Prefix = prefix
	return c.start(extra, c.startMunge)
}

// Revive starts the daemons again after their host has been rebooted.
func (c *Cluster) Revive() error {
	c.endDaemons()
	return cmp.Or(os.RemoveAll(filepath.Join(c.dir, "munge.sock")), c.startMunge(), c.StartController(), c.startNodes())
}

// start runs what the controller needs, then the controller and the nodes.
func (c *Cluster) start(extra []string, needs ...func() error) (*Cluster, error) {
	err := c.configure(extra)
	for _, step := range append(needs, c.StartController, c.startNodes) {
		if err == nil {
			err = step()
		}
	}
	if err != nil {
		c.Stop()
		log, _ := os.ReadFile(filepath.Join(c.dir, "controller.log"))
		return nil, fmt.Errorf("starting Slurm: %w\n%s", err, log)
	}
	return c, nil
}

func (c *Cluster) startMunge() error {
	err := c.spawn("munge", "munged", "--foreground", "--force", "--key-file="+c.dir+"/munge.key",
		"--socket="+c.dir+"/munge.sock", "--pid-file="+c.dir+"/munge.pid", "--seed-file="+c.dir+"/munge.seed")
	return cmp.Or(err, c.awaitFile("munge.sock"))
}

func (c *Cluster) startNodes() error {
	for n := 1; n <= Nodes; n++ {
		if err := c.spawn(fmt.Sprint("n", n), "slurmd", "-D", "-N", fmt.Sprint("n", n)); err != nil {
			return err
		}
	}
	return await("the nodes", func() bool {
		idle, _ := c.Run("sinfo", "--noheader", "--partition=batch", "--states=idle", "--format=%D")
		return idle == fmt.Sprint(Nodes)
	})
}

func (c *Cluster) configure(extra []string) error {
	me, err := user.Current()
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	ports, err := freePorts(Nodes + 1)
	if err != nil {
		return err
	}
	var config strings.Builder
	err = template.Must(template.New("").Parse(configTemplate)).Execute(&config, struct {
		Name, Dir, MungeDir, Host, User string
		Port, Cores                     int
		NodePorts                       map[int]int
		Extra                           []string
	}{c.name, c.dir, c.mungeDir, host, me.Username, ports[0], CoresPerNode, map[int]int{1: ports[1], 2: ports[2], 3: ports[3], 4: ports[4]}, extra})
	return errors.Join(err,
		os.MkdirAll(filepath.Join(c.dir, "state"), 0o755),
		os.MkdirAll(filepath.Join(c.dir, "spool"), 0o755),
		os.Chmod(c.dir, 0o755), // some tests act as another user
		os.WriteFile(filepath.Join(c.dir, "munge.key"), []byte(rand.Text()+rand.Text()), 0o600),
		os.WriteFile(c.Config(), []byte(config.String()), 0o644))
}

var portsTried atomic.Int64

// freePorts stays below the kernel's ephemeral range, where any connection could
// take a port before Slurm does, and never gives one out twice.
func freePorts(n int) (ports []int, err error) {
	const lowest, span = 10_000, 20_000
	// A child forked meanwhile would keep the probe's port for a moment.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for tries := 0; len(ports) < n; tries++ {
		port := lowest + (os.Getpid()*997+int(portsTried.Add(1)))%span
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			l.Close()
			ports = append(ports, port)
		} else if tries > span {
			return nil, err
		}
	}
	return ports, nil
}

// Config is the path of the cluster's slurm.conf.
func (c *Cluster) Config() string { return filepath.Join(c.dir, "slurm.conf") }

// Variable leads Slurm's commands to this cluster.
func (c *Cluster) Variable() string { return "SLURM_CONF=" + c.Config() }

func (c *Cluster) command(program string, args []string) *exec.Cmd {
	argv := slices.Concat(c.Prefix, []string{locate(program)}, args)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Dir = append(os.Environ(), c.Variable()), c.dir
	return cmd
}

func (c *Cluster) spawn(name, program string, args ...string) error {
	log, err := os.OpenFile(filepath.Join(c.dir, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := c.command(program, args)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.daemons[name], c.started = cmd, append(c.started, name)
	return nil
}

func (c *Cluster) end(name string) {
	if cmd := c.daemons[name]; cmd != nil {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(5*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		delete(c.daemons, name)
	}
}

// StartController starts slurmctld, with any state that it had.
func (c *Cluster) StartController() error { return c.spawn("controller", "slurmctld", "-D") }

// StopController ends slurmctld and leaves jobs running.
func (c *Cluster) StopController() { c.end("controller") }

// WipeController starts the controller anew with no memory, so that ids begin at 1 again.
func (c *Cluster) WipeController() error {
	c.StopController()
	state := filepath.Join(c.dir, "state")
	return cmp.Or(os.RemoveAll(state), os.Mkdir(state, 0o755), c.StartController())
}

// Run runs one of Slurm's commands and returns its output, trimmed.
func (c *Cluster) Run(program string, args ...string) (string, error) {
	out, err := c.command(program, args).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return strings.TrimSpace(string(out)), err
}

// Stop cancels every job and ends the daemons.
func (c *Cluster) Stop() {
	if c.daemons["controller"] != nil {
		_, _ = c.Run("scancel", "--quiet", "--state=PENDING")
		_, _ = c.Run("scancel", "--quiet", "--state=RUNNING")
		_ = await("the jobs to end", func() bool { left, err := c.Run("squeue", "--noheader"); return left == "" || err != nil })
	}
	c.endDaemons()
}

func (c *Cluster) endDaemons() {
	for _, name := range slices.Backward(c.started) {
		c.end(name)
	}
}

func (c *Cluster) awaitFile(name string) error {
	return await(name, func() bool { _, err := os.Stat(filepath.Join(c.dir, name)); return err == nil })
}

func await(what string, condition func() bool) error {
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("timed out waiting for " + what)
		}
	}
	return nil
}
