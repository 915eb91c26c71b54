package harness

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// A Node is a user on one login node, which has its own name, network, processes,
// /var/tmp and /mnt.
type Node struct {
	*User
	Name  string
	enter []string
	// PowerOff ends all of the node's processes at once.
	PowerOff func()
}

// A View is how a node has the user's files.
type View string

const (
	// OwnDisk is the view of a head node that exports its disk.
	OwnDisk View = "disk"
	// Mounted stands in for NFS. It keeps locks to itself, and names and sizes for a minute.
	Mounted View = "mounted"
)

// boot runs as the first process of a node, which takes all the others with it when it ends.
const boot = `set -e
hostname "$1"
ip link set lo up
mount -t tmpfs tmpfs /var/tmp
mount -t tmpfs tmpfs /mnt
[ "$2" = disk ] || bindfs -o attr_timeout=60,entry_timeout=60 "$3" "$3"
echo up
exec sleep infinity`

// LoginNodes returns one user on two nodes that are joined by a wire, and by nothing to this host.
func LoginNodes(t testing.TB, first, second View) (a, b *Node) {
	t.Helper()
	u := NewUser(t)
	a, _ = newNode(u, "login1", first)
	b, pid := newNode(u, "login2", second)
	u.Prefix = []string{"true"} // nothing outlasts the nodes, so there is nothing to stop
	link := exec.Command("nsenter", a.enter[1], "ip", "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", strconv.Itoa(pid))
	if out, err := link.CombinedOutput(); err != nil {
		Need(t, fmt.Errorf("joining two network namespaces: %w: %s", err, out))
	}
	for i, n := range []*Node{a, b} {
		// Both have the second address, as hosts with a bridge for containers do.
		n.Do(fmt.Sprintf("ip address add 192.0.2.%d/24 dev wire; ip address add 198.51.100.1/32 dev wire; ip link set wire up", i+1))
	}
	return a, b
}

func newNode(u *User, name string, view View) (n *Node, pid int) {
	u.t.Helper()
	holder := exec.Command("unshare", "--net", "--uts", "--pid", "--kill-child", "--mount-proc",
		"sh", "-c", boot, "sh", name, string(view), filepath.Dir(u.Home))
	var complaint strings.Builder
	holder.Stderr, holder.SysProcAttr = &complaint, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := holder.StdoutPipe()
	u.check(err)
	Need(u.t, holder.Start())
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		Need(u.t, fmt.Errorf("making a login node: %w: %s", holder.Wait(), &complaint))
	}
	powerOff := sync.OnceFunc(func() { _, _ = holder.Process.Kill(), holder.Wait() })
	u.t.Cleanup(powerOff)

	pid = holder.Process.Pid
	n = &Node{User: new(*u), Name: name, PowerOff: powerOff, enter: []string{"nsenter"}}
	for _, kind := range []string{"net=%s/net", "uts=%s/uts", "mount=%s/mnt", "pid=%s/pid_for_children"} {
		n.enter = append(n.enter, fmt.Sprintf("--"+kind, fmt.Sprintf("/proc/%d/ns", pid)))
	}
	n.Env = append(slices.Clone(u.Env), "SLUICE_LISTEN=")
	n.User = n.In(u.Dir)
	return n, pid
}

// In returns the user in another working directory of the node.
func (n *Node) In(dir string) *User {
	u := *n.User
	u.Prefix = slices.Concat(n.enter, []string{"env", "-C", dir})
	return &u
}

// Do runs a line of bash on the node, as Shell does on this host.
func (n *Node) Do(line string, args ...string) string {
	n.t.Helper()
	return n.Shell(`"$@"`, slices.Concat(n.Prefix, []string{"bash", "-ec", line, "bash"}, args)...)
}

// KillEngine sends SIGKILL to the engine, which is on this node.
func (n *Node) KillEngine() {
	n.t.Helper()
	pid := n.Engine().PID
	if pid == 0 {
		n.t.Fatal("there is no engine to kill")
	}
	n.Do(`kill -KILL "$1"; flock "$2/engine.lock" true`, strconv.Itoa(pid), n.Home)
}

// Ports counts the node's listening TCP sockets.
func (n *Node) Ports() int {
	n.t.Helper()
	return strings.Count(n.Do("ss --listening --tcp"), "LISTEN")
}
