package system_test

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	pb "sluice/api/sluice/v1"
	"sluice/internal/interface/certs"
	"sluice/test/harness"
)

// onEachLayout runs a test with the home on a file server, and on the first node's own disk.
func onEachLayout(t *testing.T, test func(t *testing.T, a, b *harness.Node)) {
	t.Parallel()
	for _, view := range []harness.View{harness.Mounted, harness.OwnDisk} {
		t.Run(string(view), func(t *testing.T) {
			t.Parallel()
			a, b := harness.LoginNodes(t, view, harness.Mounted)
			test(t, a, b)
		})
	}
}

func twoNodes(t *testing.T) (a, b *harness.Node) {
	t.Parallel()
	return harness.LoginNodes(t, harness.Mounted, harness.Mounted)
}

func engineHost(t *testing.T, n *harness.Node) string {
	t.Helper()
	var version struct{ Engine struct{ Host string } }
	must(t, json.Unmarshal([]byte(n.Exits(0, "version", "--json")), &version))
	return version.Engine.Host
}

// background starts a command whose output goes to a file of the working directory.
func background(t *testing.T, n *harness.Node, file string, args ...string) (wait func() error) {
	out, err := os.Create(filepath.Join(n.Dir, file))
	must(t, err)
	defer out.Close()
	cmd := n.Command(t.Context(), args...)
	cmd.Stdout, cmd.Stderr = out, out
	must(t, cmd.Start())
	return cmd.Wait
}

func TestOtherNodeReachesTheEngine(t *testing.T) {
	onEachLayout(t, func(t *testing.T, a, b *harness.Node) {
		run := a.Submit(job(`id="j"`, "echo early; "+gate("go")+"; echo late; [ -e mended ]"))
		equal(t, "the engine's host", engineHost(t, b), a.Name)
		wait := background(t, b, "followed", "logs", run, "j", "-f")
		b.AwaitFile("followed")
		b.Write("go", "")
		must(t, wait())
		equal(t, "the log", b.Read("followed"), "early\nlate\n")
		b.Exits(1, "wait", run)
		b.Write("mended", "")
		b.Exits(0, "rerun", run, "--file", "flow.xml", "--wait")
		contains(t, b.Exits(0, "events", run), "@"+a.Name, "@"+b.Name)
		contains(t, b.Exits(0, "__complete", "status", ""), run)
		contains(t, b.Exits(0, "doctor", "--site", "local"), "a worker ran the test job")

		b.Exits(0, "backup", "saved")
		b.Exits(0, "restore", "saved")

		b.Write("where.xml", "<workflow>"+job(`id="j"`, "hostname > where")+"</workflow>")
		contains(t, b.Exits(0, "run", "where.xml", "--site", "local"), "the jobs run on "+a.Name)
		equal(t, "the job's host", b.Read("where"), a.Name+"\n")
		equal(t, "what is left of the probes", b.Do("find . -name '.sluice-probe*'"), "")

		contains(t, b.Exits(1, "daemon", "--take-over"), a.Name, "still running")
		contains(t, b.Exits(1, "daemon"), "it is running on "+a.Name, "`sluice stop` ends it")
		contains(t, b.Exits(0, "stop"), "has stopped")
		contains(t, a.Exits(0, "stop"), "No engine")
	})
}

func TestPortOpensOnlyOnceTheHomeIsShared(t *testing.T) {
	t.Parallel()
	head, other := harness.LoginNodes(t, harness.OwnDisk, harness.Mounted)
	head.Exits(0, "wait", head.Submit(job(`id="j"`, "true")))
	equal(t, "the ports of a lone host", head.Ports(), 0)
	other.Exits(0, "status")
	equal(t, "the ports once another host has come", head.Ports(), 1)
	head.KillEngine()
	head.Exits(0, "status")
	equal(t, "the ports of the next engine", head.Ports(), 1)
}

func TestIdleStateFollowsTheUser(t *testing.T) {
	onEachLayout(t, func(t *testing.T, a, b *harness.Node) {
		var runs []string
		for i, n := range []*harness.Node{a, b, a, b, a} {
			runs = append(runs, n.Submit(job(`id="j"`, "hostname >> ledger")))
			n.Exits(0, "wait", runs[i])
			contains(t, n.Exits(0, "status"), runs...)
			equal(t, "the engine's host", engineHost(t, n), n.Name)
			[]*harness.Node{a, b}[i/2%2].Exits(0, "stop") // from its own node, or the other
			n.Do(`ls -l "$1"`, n.Home)                    // which leaves sizes in its cache
		}
		equal(t, "the ledger", a.Read("ledger"), "login1\nlogin2\nlogin1\nlogin2\nlogin1\n")

		// An engine that cannot start does not keep the state from the others.
		b.Do("mount -t tmpfs -o size=4k tmpfs /var/tmp")
		complaint := b.Exits(3, "status")
		contains(t, complaint, "no space left")
		equal(t, "the lines of "+complaint, strings.Count(complaint, "\n"), 1)
		contains(t, a.Exits(0, "status"), runs...)
	})
}

func TestNodesThatStartTogetherShareAnEngine(t *testing.T) {
	onEachLayout(t, func(t *testing.T, a, b *harness.Node) {
		const rounds = 4
		a.Write("flow.xml", "<workflow>"+job(`id="j"`, "echo $SLUICE_RUN >> ledger")+"</workflow>")
		for range rounds {
			var both sync.WaitGroup
			for _, n := range []*harness.Node{a, b} {
				both.Go(func() {
					if r := n.Try("run", "flow.xml", "--site", "local"); r.Code != 0 {
						t.Errorf("on %s: %+v", n.Name, r)
					}
				})
			}
			both.Wait()
			a.Exits(0, "stop")
		}
		runs := strings.Fields(a.Read("ledger"))
		equal(t, "the jobs that ran", len(runs), 2*rounds)
		contains(t, b.Exits(0, "status"), runs...)
	})
}

func TestFollowerOnOtherNodeOutlastsTheEngine(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]struct {
		do     func(*harness.Node)
		advice string
	}{
		"stopped": {func(n *harness.Node) { n.Exits(0, "stop") }, "`sluice status` on login1"},
		"killed":  {(*harness.Node).KillEngine, "Log in to login1"},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := twoNodes(t)
			a.Exits(0, "status")
			b.Write("flow.xml", "<workflow>"+job(`id="j"`, "echo once >> ledger; "+gate("go"))+"</workflow>")
			wait := background(t, b, "followed", "run", "flow.xml", "--site", "local")
			told := func(what string) {
				harness.Eventually(t, "the follower said "+what, func() bool { return strings.Contains(b.Read("followed"), what) })
			}
			told("1 job on local")
			a.AwaitFile("ledger")
			end.do(a)
			told(end.advice)
			contains(t, b.Exits(3, "status"), a.Name+" has your runs", end.advice, "--take-over")
			b.Write("go", "")
			a.Exits(0, "status")
			must(t, wait())
			equal(t, "the ledger", a.Read("ledger"), "once\n")
		})
	}
}

func TestUnfinishedRunsMoveOnlyWhenTold(t *testing.T) {
	onEachLayout(t, func(t *testing.T, a, b *harness.Node) {
		run := a.Submit(job(`id="first"`, "hostname >> ledger; "+gate("go")) + job(`id="second" after="first"`, "hostname >> ledger"))
		a.AwaitFile("ledger")
		a.Exits(0, "pause", run)
		a.Write("go", "")
		harness.Eventually(t, "the first job ended", func() bool { return a.Jobs(run)["first"].State == "succeeded" })
		a.Exits(0, "stop")
		contains(t, b.Exits(1, "daemon"), a.Name, "--take-over")
		contains(t, b.Exits(0, "stop"), "No engine is running", a.Name)
		contains(t, b.Exits(0, "version"), a.Name+" has your runs")

		wait := takeOver(t, b)
		a.Exits(0, "resume", run)
		a.Exits(0, "wait", run)
		equal(t, "the ledger", a.Read("ledger"), "login1\nlogin2\n")
		a.Exits(0, "stop")
		must(t, wait())
	})
}

// takeOver returns once the node has the engine.
func takeOver(t *testing.T, n *harness.Node, flags ...string) (wait func() error) {
	wait = background(t, n, "daemon.log", append([]string{"daemon", "--take-over"}, flags...)...)
	harness.Eventually(t, n.Name+" had the engine", func() bool { return engineHost(t, n) == n.Name })
	return wait
}

func TestTakeOverRepeatsNoRunningJob(t *testing.T) {
	onEachLayout(t, func(t *testing.T, a, b *harness.Node) {
		run := a.Submit(job(`id="first"`, "hostname >> ledger; "+gate("go")) + job(`id="second" after="first"`, "hostname >> ledger"))
		a.AwaitFile("ledger")
		contains(t, b.Exits(1, "daemon", "--take-over"), "the engine on "+a.Name, "still running")
		a.Exits(0, "stop")
		contains(t, b.Exits(1, "daemon", "--take-over"), a.Name+" may still be running job first of run "+run, "--host-is-gone")
		a.Write("go", "")
		a.Do(`flock "$1/worker.lock" true`, a.Home)

		wait := takeOver(t, b)
		b.Exits(0, "wait", run)
		equal(t, "the ledger", b.Do("cat ledger"), "login1\nlogin2")
		b.Exits(0, "stop")
		must(t, wait())
	})
}

func TestTakeOverFromAHostThatIsGone(t *testing.T) {
	a, b := twoNodes(t)
	run := a.Submit(job(`id="j"`, "hostname >> ledger; [ $(hostname) = login2 ] || sleep infinity"))
	a.AwaitFile("ledger")
	a.PowerOff()
	contains(t, b.Exits(1, "daemon", "--take-over"), "job j of run "+run)
	contains(t, b.Exits(2, "daemon", "--host-is-gone"), "--take-over")
	wait := takeOver(t, b, "--host-is-gone")
	b.Exits(0, "wait", run)
	equal(t, "the ledger", b.Read("ledger"), "login1\nlogin2\n")
	b.Exits(0, "stop")
	must(t, wait())
}

func TestListenSetting(t *testing.T) {
	a, b := twoNodes(t)
	ports := func() string {
		return a.Do(`ss --listening --tcp --numeric --no-header | awk '{print $4}' | sort | xargs`)
	}
	a.Configure(`listen = "192.0.2.1:42000-42001"`)
	a.Exits(0, "remote", "grant", "laptop")
	for range 4 { // each port keeps its number
		equal(t, "the ports", ports(), "192.0.2.1:42000 192.0.2.1:42001")
		b.Exits(0, "status", "--remote", "laptop.pem")
		b.Exits(0, "stop")
		a.Exits(0, "status")
	}
	a.Configure(`listen = "127.0.0.1:42000-42001"`)
	a.Exits(0, "reload")
	contains(t, ports(), "127.0.0.1:4200")
	a.Exits(0, "remote", "revoke", "laptop")

	// The engine has no SLUICE_LISTEN, as under the system service.
	a.Do("SLUICE_LISTEN=127.0.0.2:0 sluice remote grant near")
	contains(t, ports(), "127.0.0.2:4200")
	a.Exits(0, "stop")

	a.Configure(`listen = "192.0.2.1:42001-42000"`)
	a.Exits(0, "status")
	equal(t, "the ports after a mistake", ports(), "")
	contains(t, remoteState(t, a.User).Trouble, "config.toml:1", "is no range")
	contains(t, b.Exits(3, "stop"), "could not open a port")
	a.Exits(0, "stop")

	a.Configure(`listen = "192.0.2.1:42000-42000"`)
	a.Do(`rm "$1/remote.json"; sluice status`, a.Home)
	contains(t, a.Exits(2, "remote", "grant", "more"), "every port of 192.0.2.1:42000-42000 is in use")
	a.Exits(0, "stop")
	a.Do("SLUICE_LISTEN=127.0.0.3:43000-43000 sluice status")
	equal(t, "the ports with the variable", ports(), "127.0.0.3:43000")
}

// wallIn stops the connections that others make to a node.
func wallIn(n *harness.Node, verdict string) {
	n.Do(`nft "add table inet wall; add chain inet wall in { type filter hook input priority 0; }; add rule inet wall in iifname wire tcp flags == syn $1"`, verdict)
}

func TestNodesOfOneName(t *testing.T) {
	t.Parallel()
	for _, views := range [][2]harness.View{{harness.Mounted, harness.Mounted}, {harness.OwnDisk, harness.Mounted}, {harness.OwnDisk, harness.OwnDisk}} {
		t.Run(fmt.Sprint(views), func(t *testing.T) {
			t.Parallel()
			a, b := harness.LoginNodes(t, views[0], views[1])
			if b.Do("hostname " + a.Name); views[1] == harness.OwnDisk { // which shares the locks
				a.Configure(`state_dir = "/var/tmp"`)
			}
			first := a.Submit(job(`id="j"`, "true"))
			second := b.Submit(job(`id="j"`, "true"))
			contains(t, a.Exits(0, "status"), first, second)
			contains(t, b.Exits(1, "daemon"), "running", "`sluice stop` ends it")
			equal(t, "the second node's ports", b.Ports(), 0)
			b.Exits(0, "stop")
			contains(t, a.Exits(0, "stop"), "No engine")
		})
	}
}

func TestEngineThatLostTheStateToANamesake(t *testing.T) {
	needCommand(t, "nft", "--version")
	a, b := twoNodes(t)
	b.Do("hostname " + a.Name)
	first := a.Submit(job(`id="j"`, "true"))
	a.Exits(0, "wait", first)
	wallIn(a, "reject")
	second := b.Submit(job(`id="j"`, "true"))
	third := a.Submit(job(`id="j"`, "true"))
	for _, n := range []*harness.Node{a, b} {
		contains(t, n.Exits(0, "status"), first, second, third)
	}
}

func TestFirewallBetweenNodes(t *testing.T) {
	t.Parallel()
	for _, verdict := range []string{"drop", "reject"} {
		t.Run(verdict, func(t *testing.T) {
			needCommand(t, "nft", "--version")
			a, b := twoNodes(t)
			run := a.Submit(job(`id="j"`, gate("go")))
			wallIn(a, verdict)
			contains(t, b.Exits(0, "version", "--json"), `"host": "`+a.Name)
			contains(t, b.Exits(3, "status"), a.Name+" has your runs", "firewall", "Log in to "+a.Name, "listen in config.toml")
			a.Write("go", "")
			a.Exits(0, "wait", run)
			contains(t, b.Exits(1, "daemon", "--take-over"), "--host-is-gone")

			a.Configure(`idle_exit = "1s"`)
			a.Exits(0, "reload")
			a.Exits(0, "stop")
			a.Exits(0, "status")
			a.Do(`flock "$1/engine.lock" true`, a.Home) // until it has left of itself
			contains(t, b.Exits(0, "status"), run)
		})
	}
}

func TestDirectoryOfOneNode(t *testing.T) {
	a, b := twoNodes(t)
	for _, n := range []*harness.Node{a, b} {
		n.Do(`echo "$1" > /mnt/flow.xml`, `<workflow name="private">`+job(`id="j"`, "hostname | tee -a ledger")+"</workflow>")
	}
	a.In("/mnt").Exits(0, "run", "flow.xml", "--site", "local")
	for _, command := range []string{"run flow.xml", "run flow.xml --dry-run", "doctor", "backup saved", "restore saved", "rerun private j --file flow.xml"} {
		contains(t, b.In("/mnt").Exits(2, strings.Fields(command)...), "the engine is on "+a.Name, "does not share the directory /mnt")
	}
	contains(t, b.Exits(0, "logs", "private", "j"), a.Name)

	a.Exits(0, "stop") // and the run's directory stays behind
	contains(t, b.Exits(2, "rerun", "private", "j"), "/mnt is on a disk of "+a.Name)
	contains(t, b.Exits(2, "logs", "private", "j"), "/mnt is on a disk of "+a.Name)
	contains(t, b.Exits(0, "rm", "private"), "stay: they are on a disk of "+a.Name)
	equal(t, "the first node's ledger", a.Do("cat /mnt/ledger"), a.Name)
	equal(t, "the second node's files", b.Do("ls -A /mnt"), "flow.xml")
}

func TestOnlyTheHomeOpensTheNodesPort(t *testing.T) {
	u := localUser(t)
	must(t, os.WriteFile(filepath.Join(u.Home, "shared"), nil, 0o600))
	u.Exits(0, "status")
	door, err := os.ReadFile(filepath.Join(u.Home, "nodes.pem"))
	must(t, err)
	address, _, _ := bytes.Cut(door, []byte("\n"))

	call := func(authorityFile string) error {
		config := new(tls.Config)
		if authorityFile != "" {
			authority, err := certs.Load(filepath.Join(u.Home, authorityFile))
			must(t, err)
			bundle, err := authority.Issue("caller")
			must(t, err)
			config, err = certs.Client(bundle)
			must(t, err)
		}
		config.InsecureSkipVerify = true // so that only the engine can refuse
		conn, err := grpc.NewClient(fmt.Sprintf("passthrough:%s", address), grpc.WithTransportCredentials(credentials.NewTLS(config)))
		must(t, err)
		defer conn.Close()
		_, err = pb.NewSluiceClient(conn).GetEngine(t.Context(), &pb.GetEngineRequest{})
		return err
	}
	must(t, call("nodes.pem"))
	for who, file := range map[string]string{"a stranger": "", "a pilot": "engine.pem"} {
		if call(file) == nil {
			t.Errorf("%s got in", who)
		}
	}
}
