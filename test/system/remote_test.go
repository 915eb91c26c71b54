package system_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "sluice/api/sluice/v1"
	"sluice/internal/interface/certs"
	"sluice/test/harness"
)

// grantor has a login profile of their own, and nothing falls to this host's batch system.
func grantor(t *testing.T) *harness.User {
	u := localUser(t)
	u.Configure(`default_site = "local"`)
	giveProfile(u, "export FROM_PROFILE=profile-secret; echo Welcome")
	return u
}

func giveProfile(u *harness.User, profile string) {
	u.Write("login/.profile", profile+"\n")
	u.Write("login/.zprofile", ". ~/.profile\n") // the shell is that of whoever runs the tests
	u.Env = append(u.Env, "HOME="+filepath.Join(u.Dir, "login"))
}

// A laptop has credentials and no home.
type laptop struct {
	*harness.User
	t *testing.T
}

func grant(t *testing.T, u *harness.User, name string, flags ...string) laptop {
	t.Helper()
	l := laptop{harness.NewUser(t), t}
	l.Env = append(l.Env, "HOME=", "SLUICE_HOME=", "SLUICE_REMOTE=key.pem", "FROM_LAPTOP=1")
	u.Exits(0, append([]string{"remote", "grant", name, "--output", filepath.Join(l.Dir, "key.pem")}, flags...)...)
	return l
}

func (l laptop) field(key string) string {
	return regexp.MustCompile("(?m)^" + key + ": (.*)$").FindStringSubmatch(l.Read("key.pem"))[1]
}

func (l laptop) rewrite(old, replacement string) {
	l.t.Helper()
	must(l.t, os.WriteFile(filepath.Join(l.Dir, "key.pem"), []byte(strings.ReplaceAll(l.Read("key.pem"), old, replacement)), 0o600))
}

// dial trusts the engine, and shows the key and certificate in own, if any.
func (l laptop) dial(own string) *grpc.ClientConn {
	l.t.Helper()
	config, err := certs.Anonymous([]byte(l.Read("key.pem")))
	must(l.t, err)
	if pair, err := tls.X509KeyPair([]byte(own), []byte(own)); err == nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	conn, err := grpc.NewClient(l.field("address"), grpc.WithTransportCredentials(credentials.NewTLS(config)))
	must(l.t, err)
	l.t.Cleanup(func() { conn.Close() })
	return conn
}

// follow starts `logs -f`, and returns once that has printed.
func (l laptop) follow(run, job string) (end func() harness.Result) {
	l.t.Helper()
	out, err := os.Create(filepath.Join(l.Dir, "followed"))
	must(l.t, err)
	defer out.Close()
	var stderr strings.Builder
	cmd := l.Command(l.t.Context(), "logs", run, job, "-f")
	cmd.Stdout, cmd.Stderr = out, &stderr
	must(l.t, cmd.Start())
	l.AwaitFile("followed")
	return func() harness.Result {
		_ = cmd.Wait()
		return harness.Result{Stdout: l.Read("followed"), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
	}
}

func listening(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func remoteState(t *testing.T, u *harness.User) (state struct{ Address, Trouble string }) {
	t.Helper()
	must(t, json.Unmarshal([]byte(u.Exits(0, "remote", "list", "--json")), &state))
	return state
}

func TestRemoteRun(t *testing.T) {
	u := grantor(t)
	contains(t, u.Exits(0, "remote", "list"), "Remote access is off")
	l := grant(t, u, "laptop")
	equal(t, "the file's mode", l.Shell("stat -c %a key.pem"), "600")

	u.Write("data/there.txt", "")
	l.Write("flows/data/here.txt", "")
	l.Write("flows/t.csv", "name\nsent\n")
	l.Write("flows/f.xml", `<workflow name="afar"><param name="word" value="one"/><foreach csv="t.csv"><foreach var="f" glob="data/*.txt">`+
		job(`id="j"`, `test -e "$f"; echo "$word $name $f $FROM_PROFILE ${FROM_LAPTOP-none} ${SLUICE_REMOTE-none} $(umask)" >> ledger`)+`</foreach></foreach></workflow>`)
	contains(t, l.Exits(2, "run", "flows/f.xml"), "--dir")
	contains(t, l.Exits(2, "run", "flows/f.xml", "--dir", "relative"), "absolute")
	contains(t, l.Exits(2, "run", "flows/f.xml", "--dir", u.Home), "flows/f.xml:1:", "matches no file")
	l.Exits(0, "run", "flows/f.xml", "--dir", u.Dir)
	contains(t, l.Exits(2, "rerun", "afar", "j", "--set", "word=two"), "--file")
	l.Exits(0, "rerun", "afar", "j", "--set", "word=two", "--file", "flows/f.xml", "--wait")
	equal(t, "the ledger", u.Read("ledger"), "one sent data/there.txt profile-secret none none 0077\ntwo sent data/there.txt profile-secret none none 0077\n")
	contains(t, u.Exits(0, "events"), "remote:laptop@127.0.0.1")
	l.Exits(0, "validate", "flows/f.xml", "--site", "local")
	l.Exits(0, "doctor", "--dir", u.Dir)

	run := u.Submit(job(`id="j"`, gate("go")))
	contains(t, l.Exits(0, "pause", run, "--remote", "key.pem"), "sluice --remote key.pem resume "+run)
	l.Exits(0, "cancel", run)
	for _, command := range []string{"stop", "remote list", "remote grant more", "remote revoke laptop"} {
		contains(t, l.Exits(2, strings.Fields(command)...), "only the engine's owner")
	}
	for _, command := range []string{"daemon", "admin cancel someone " + run} {
		contains(t, l.Exits(2, strings.Fields(command)...), "acts only on this host")
	}
}

func TestRemoteScript(t *testing.T) {
	u := grantor(t)
	l := grant(t, u, "laptop")
	u.Write("data/there.txt", "")
	l.Write("flows/lib.star", `word = read_lines("word")[0]`)
	l.Write("flows/word", "sent")
	l.Write("flows/f.star", `load("lib.star", "word")
sweep("j", 'echo "$word $f" > ledger', {"f": glob("data/*.txt")}, env={"word": word})`)
	l.Exits(0, "run", "flows/f.star", "--dir", u.Dir)
	equal(t, "the ledger", u.Read("ledger"), "sent data/there.txt\n")
}

func TestAnUploadedRunawayLeavesTheEngineWorking(t *testing.T) {
	u := grantor(t)
	l := grant(t, u, "laptop")
	document := &pb.File{Path: "w.star", Content: []byte("\n[0] * 1000000000")}
	_, err := pb.NewSluiceClient(l.dial(l.Read("key.pem"))).Submit(t.Context(), &pb.SubmitRequest{Document: document, Directory: u.Dir})
	equal(t, "the code", status.Code(err), codes.InvalidArgument)
	contains(t, err.Error(), "w.star:2: the script was stopped")
	u.Exits(0, "wait", u.Submit(job(`id="j"`, "true")))
}

func TestJobsInAnotherDirectory(t *testing.T) {
	u := localUser(t)
	u.Write("data/a.txt", "content\n")
	u.Write("work/.keep", "")
	run := u.Submit(`<foreach var="f" glob="data/*.txt">`+job(`id="j"`, `cat "$f" > copy`)+`</foreach>`, "--dir", "work")
	u.Exits(0, "wait", run)
	equal(t, "the copy", u.Read("work/copy"), "content\n")
	contains(t, u.Exits(2, "submit", "flow.xml", "--dir", "nowhere"), "nowhere: no such file")
	contains(t, u.Exits(1, "doctor", "--site", "local", "--dir", "nowhere"), `nowhere" does not exist`)
}

func TestRemoteRunFindsTheBatchSystemByLoggingIn(t *testing.T) {
	u := sharedSlurmUser(t)
	i := slices.IndexFunc(u.Env, func(entry string) bool { return strings.HasPrefix(entry, "SLURM_CONF=") })
	variable := u.Env[i]
	u.Env = slices.Delete(u.Env, i, i+1)
	giveProfile(u, "exit 7")
	l := grant(t, u, "laptop", "--token")
	l.Write("f.xml", `<workflow name="afar">`+job(`id="j"`, `echo "$SLURM_JOB_ID" > id`)+`</workflow>`)
	contains(t, l.Exits(2, "run", "f.xml", "--dir", u.Dir), "login shell", "code 7")
	u.Write("login/.profile", "export "+variable+"\n")
	contains(t, l.Exits(0, "run", "f.xml", "--dir", u.Dir, "--pack", "never"), "on slurm")
	equal(t, "the number of batch jobs", len(pidsIn(t, u.Read("id"))), 1)
}

// callEverything gives the calls that were not refused with this code.
func callEverything(ctx context.Context, conn *grpc.ClientConn, refusal codes.Code) (others []string) {
	methods := []string{"/grpc.health.v1.Health/Check", "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"}
	for _, m := range pb.Sluice_ServiceDesc.Methods {
		methods = append(methods, "/sluice.v1.Sluice/"+m.MethodName)
	}
	for _, s := range pb.Sluice_ServiceDesc.Streams {
		methods = append(methods, "/sluice.v1.Sluice/"+s.StreamName)
	}
	for _, method := range methods {
		if status.Code(conn.Invoke(ctx, method, new(emptypb.Empty), new(emptypb.Empty))) != refusal {
			others = append(others, filepath.Base(method))
		}
	}
	slices.Sort(others)
	return others
}

func TestRemoteRights(t *testing.T) {
	u := grantor(t)
	u.Env = append(u.Env, "SAVED=saved-secret")
	run := u.Submit(job(`id="j"`, "echo hello"))
	viewer, full := grant(t, u, "viewer", "--read-only", "--token"), grant(t, u, "full")
	bearing := func(token string) context.Context {
		return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
	}
	bare := viewer.dial("")
	equal(t, "the calls of a reader", fmt.Sprint(callEverything(bearing(viewer.field("token")), bare, codes.PermissionDenied)),
		"[Check GetEngine GetJob GetMetrics GetRun ListEvents ListJobs ListRuns Logs ServerReflectionInfo Watch Why]")
	contains(t, viewer.Exits(2, "cancel", run), "read-only")

	// A pilot's certificate comes from an authority like this one.
	pilots, err := certs.Load(filepath.Join(u.Home, "engine.pem"))
	must(t, err)
	pilot, err := pilots.Issue("full")
	must(t, err)
	other := grant(t, harness.NewUser(t), "full")
	for _, own := range []string{string(pilot), other.Read("key.pem")} {
		equal(t, "the calls with a foreign certificate", len(callEverything(t.Context(), full.dial(own), codes.Unavailable)), 0)
	}
	for _, ctx := range []context.Context{t.Context(), bearing("sluice_WRONG")} {
		equal(t, "the calls of a stranger", len(callEverything(ctx, bare, codes.Unauthenticated)), 0)
	}
	other.rewrite(other.field("address"), full.field("address"))
	contains(t, other.Exits(3, "status"), "is not the engine that granted")

	shown := u.Exits(0, "remote", "list") + u.Exits(0, "remote", "list", "--json") + u.Shell(`cat "$1"/remote.json "$1"/engine.log`, u.Home)
	for _, command := range []string{"wait RUN", "status RUN --json", "jobs RUN --json", "why RUN j", "events --json", "logs RUN j"} {
		shown += viewer.Exits(0, strings.Fields(strings.ReplaceAll(command, "RUN", run))...)
	}
	for _, secret := range []string{viewer.field("token"), "PRIVATE KEY", "saved-secret"} {
		equal(t, "showing "+secret, strings.Contains(shown, secret), false)
	}
}

func TestStrangersAtTheRemotePort(t *testing.T) {
	u := grantor(t)
	l := grant(t, u, "laptop")
	// This sends no message, so the refusal cannot have waited for one.
	silent, err := l.dial("").NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, pb.Sluice_Submit_FullMethodName)
	must(t, err)
	equal(t, "the code", status.Code(silent.RecvMsg(new(pb.Run))), codes.Unauthenticated)

	run := u.Submit(job(`id="j"`, gate("go")))
	updates, err := pb.NewSluiceClient(l.dial(l.Read("key.pem"))).Watch(t.Context(), &pb.WatchRequest{Run: run})
	must(t, err)
	_, err = updates.Recv()
	must(t, err)
	log := u.Shell(`cat "$1"/engine.log`, u.Home)
	const strangers = 500
	for range strangers {
		conn, err := net.Dial("tcp", l.field("address"))
		must(t, err)
		defer conn.Close()
	}
	l.Exits(0, "status")
	if open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", u.Engine().PID)); len(open) > strangers/2 {
		t.Errorf("the engine holds %d descriptors", len(open))
	}
	equal(t, "the log", u.Shell(`cat "$1"/engine.log`, u.Home), log)
	u.Write("go", "")
	all(t, updates, nil) // which fails if the stream was cut
}

func TestRevocationAndExpiry(t *testing.T) {
	u := grantor(t)
	run := u.Submit(job(`id="j"`, "echo begun; "+gate("go")))
	first, last := grant(t, u, "first"), grant(t, u, "last", "--token")
	address := first.field("address")
	for _, l := range []laptop{first, last} {
		end := l.follow(run, "j")
		u.Exits(0, "remote", "revoke", l.field("name"))
		result := end()
		equal(t, "the follower's exit code", result.Code, 3)
		contains(t, result.Stderr, "the credentials "+l.field("name")+" were revoked")
		contains(t, l.Exits(3, "status"), "revoked")
		equal(t, "listening", listening(address), l == first)
	}

	brief := grant(t, u, "first", "--expires", "10s")
	equal(t, "the address after a break", brief.field("address"), address)
	contains(t, first.Exits(3, "status"), "revoked") // the name is not what counts
	contains(t, brief.follow(run, "j")().Stderr, "expired")
	harness.Eventually(t, "the port closed", func() bool { return !listening(address) })
	contains(t, brief.Exits(3, "status"), "expired")
	contains(t, u.Exits(0, "remote", "list"), "(expired)", "Remote access is off")
	grant(t, u, "first").Exits(0, "cancel", run)
}

func TestRemotePortLasts(t *testing.T) {
	u := grantor(t)
	l := grant(t, u, "laptop")
	address := l.field("address")
	u.Configure(`idle_exit = "1s"`)
	u.Exits(0, "stop")
	contains(t, l.Exits(3, "status"), address, "not running")

	squatter, err := net.Listen("tcp", address)
	must(t, err)
	contains(t, remoteState(t, u).Trouble, "address already in use")
	squatter.Close()
	harness.Eventually(t, "the port opened", func() bool { return listening(address) })
	pid := u.Engine().PID
	time.Sleep(3 * time.Second)
	l.Exits(0, "status")
	u.Exits(0, "remote", "revoke", "laptop")
	awaitDeath(t, []int{pid})
}

func TestRemoteSettings(t *testing.T) {
	u := grantor(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	u.Env = append(u.Env, "SLUICE_LISTEN="+taken.Addr().String())
	contains(t, u.Exits(2, "remote", "grant", "a", "--listen", taken.Addr().String()), "for pilots")
	contains(t, u.Exits(2, "remote", "grant", "a", "--listen", "127.0.0.1:99999"), "is no address")
	contains(t, u.Exits(2, "remote", "grant", "../a"), "cannot name credentials")
	contains(t, u.Exits(2, "remote", "grant", "a", "--output", "login/.profile"), "exists")
	contains(t, u.Exits(2, "remote", "revoke", "a"), "no credentials named")
	equal(t, "the address after refusals", remoteState(t, u).Address, "")

	l := grant(t, u, "a")
	contains(t, u.Exits(2, "remote", "grant", "a"), "already")
	contains(t, u.Exits(2, "remote", "grant", "b", "--listen", "127.0.0.2"), "already listens")
	u.Configure(fmt.Sprintf("[remote]\nlisten = %q", taken.Addr()))
	contains(t, u.Try("reload").Stderr, "for pilots")
	l.Exits(0, "status")
	u.Configure("[remote]\nlisten = \"a b\"")
	contains(t, u.Exits(2, "reload"), "config.toml:2", "remote.listen")

	u.Configure("[remote]\nlisten = \"127.0.0.2\"\naddress = \"127.0.0.3\"")
	behindNAT := grant(t, u, "b")
	equal(t, "the advertised address", behindNAT.field("address"), strings.Replace(l.field("address"), "127.0.0.1", "127.0.0.3", 1))
	behindNAT.Exits(0, "status")
	l.Exits(3, "status")

	u.Exits(0, "stop")
	must(t, os.WriteFile(filepath.Join(u.Home, "remote.json"), []byte("{"), 0o600))
	contains(t, u.Exits(1, "remote", "list"), "remote.json is damaged")
	behindNAT.Exits(3, "status")
}

func TestResavedCredentials(t *testing.T) {
	u := grantor(t)
	for _, l := range []laptop{grant(t, u, "a"), grant(t, u, "b", "--token")} {
		for _, edit := range []string{`printf '\xef\xbb\xbf'; sed 's/$/\r/'`, `iconv -t UTF-16`, `sed 's/^/  /; s/$/ /; G'`} {
			l.Shell("umask 077; (" + edit + ") < key.pem > edited")
			equal(t, "the output after "+edit, l.Exits(0, "status", "--remote", "edited"), "No runs yet. Start one with: sluice --remote edited run FILE\n")
		}
		for _, edit := range []string{"head -n -2", "grep -v ^address", "true", `sed 's/^address: .*/address: host/'`, `sed -E 's/^(token: .{12}|MIG).*/\1/'`} {
			l.Shell("(" + edit + ") < key.pem > edited")
			contains(t, l.Exits(2, "status", "--remote", "edited"), "edited holds no usable credentials")
		}
		contains(t, l.Exits(2, "status", "--remote", "missing"), "no such file")
		l.Shell("chmod 644 key.pem")
		contains(t, l.Exits(0, "status"), "chmod 600 key.pem")
	}
}

// relay passes connections on to an address. After drop, those so far carry nothing and stay open.
func relay(t *testing.T, to string) (address string, drop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	var drops atomic.Int32
	pass := func(to io.WriteCloser, from io.Reader, era int32) {
		for buffer := make([]byte, 4096); ; {
			n, err := from.Read(buffer)
			if drops.Load() != era {
				<-t.Context().Done()
			}
			if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
				to.Close()
				return
			}
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", to); err != nil {
				near.Close()
			} else {
				go pass(near, far, drops.Load())
				go pass(far, near, drops.Load())
			}
		}
	}()
	return listener.Addr().String(), func() { drops.Add(1) }
}

func TestRemoteFollowerCarriesOn(t *testing.T) {
	u := grantor(t)
	l := grant(t, u, "laptop", "--token")
	near, drop := relay(t, l.field("address"))
	l.rewrite(l.field("address"), near)
	run := u.Submit(job(`id="j"`, "echo begun; for step in killed stopped dropped; do "+gate("$step")+"; echo $step; done"))
	end := l.follow(run, "j")
	for _, step := range []struct {
		name    string
		disturb func()
	}{{"killed", func() { u.KillEngine() }}, {"stopped", func() { u.Exits(0, "stop") }}, {"dropped", drop}} {
		step.disturb()
		u.Write(step.name, "")
		time.Sleep(time.Second) // for the follower to find nobody there
		u.Exits(0, "status")
		harness.Eventually(t, "the follower printed "+step.name, func() bool { return strings.Contains(l.Read("followed"), step.name) })
	}
	result := end()
	equal(t, "the exit code", result.Code, 0)
	equal(t, "the output", result.Stdout, "begun\nkilled\nstopped\ndropped\n")
}

func TestDocumentedCalls(t *testing.T) {
	u := grantor(t)
	needCommand(t, "grpcurl", "-version")
	needCommand(t, "jq", "--version")
	u.Env = append(u.Env, "dir="+u.Dir)
	u.Exits(0, "remote", "grant", "laptop")
	u.Exits(0, "remote", "grant", "viewer", "--token", "--read-only")
	const strictly = "set -eo pipefail\n"
	contains(t, u.Shell(strictly+block(t, "docs/api.md", "sh")), "sluice.v1.Sluice.Submit", "RUN_STATE_PAUSED", "RUN_STATE_SUCCEEDED")

	page, err := os.ReadFile("../../docs/api.md")
	must(t, err)
	remote := regexp.MustCompile("(?s)```bash\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	equal(t, "the number of remote examples", len(remote), 2)
	contains(t, u.Shell(strictly+remote[0][1]), "SERVING", "RUN_STATE_SUCCEEDED")
	contains(t, u.Shell(strictly+remote[1][1]), `"name": "afar"`, `"name": "nap"`)
}

func TestExampleClient(t *testing.T) {
	u := grantor(t)
	client := harness.Program(t, "sluice/examples/client")
	for _, l := range []laptop{grant(t, u, "a"), grant(t, u, "b", "--token")} {
		l.Write("f.xml", "<workflow>"+job(`id="j"`, `until sluice events "$SLUICE_RUN" | grep -q resume; do sleep 0.2; done`)+"</workflow>")
		contains(t, l.Shell(`"$1" key.pem f.xml "$2"`, client, u.Dir),
			"after Pause: RUN_STATE_PAUSED", "after Resume: RUN_STATE_RUNNING", "RUN_STATE_SUCCEEDED: 1 of 1 jobs")
	}
	source, err := os.ReadFile("../../examples/client/main.go")
	must(t, err)
	equal(t, "using internal packages", strings.Contains(string(source), "sluice/internal"), false)
}

func TestOwnerHearsOfUselessCredentials(t *testing.T) {
	u := grantor(t)
	l, revoked := grant(t, u, "laptop"), grant(t, u, "old")
	u.Exits(0, "remote", "revoke", "old")
	contains(t, revoked.Exits(3, "status"), "sluice: these credentials were revoked")

	u.Configure("[remote]\nlisten = '192.0.2.9'")
	contains(t, u.Exits(2, "reload"), "config.toml:2: remote.listen")
	u.Configure("[remote]\nlisten = '127.0.0.2'")
	moved := "laptop were granted for " + l.field("address")
	contains(t, u.Exits(0, "reload"), moved)
	contains(t, u.Exits(0, "reload", "--json"), `"notes": []`)
	contains(t, u.Exits(0, "remote", "list"), moved)

	must(t, os.Remove(filepath.Join(u.Home, "remote.pem")))
	contains(t, remoteState(t, u).Trouble, "remote.pem is missing")
	contains(t, u.Exits(1, "doctor", "--quick", "--site", "local"), "remote.pem is missing")
	contains(t, u.Exits(2, "remote", "grant", "more"), "remote.pem is missing")
	u.Exits(0, "remote", "revoke", "laptop")
	grant(t, u, "new").Exits(0, "status")

	u.Exits(0, "stop")
	must(t, os.WriteFile(filepath.Join(u.Home, "remote.json"), []byte("{"), 0o600))
	contains(t, u.Exits(1, "doctor", "--quick", "--site", "local"), "remote.json is damaged")
}
