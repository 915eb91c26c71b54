package system_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/home"
	"sluice/internal/presentation/metrics"
	"sluice/test/harness"
)

const metricsOn = "[metrics]\nlisten = \"127.0.0.1:0\"\n"

func textOf(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

// loggedAddress waits for a log to say which port a server was given.
func loggedAddress(t *testing.T, log, message string) (address string) {
	t.Helper()
	harness.Eventually(t, "the log said "+message, func() bool {
		for _, match := range regexp.MustCompile(message+`.*?(127\.0\.0\.1:\d+)`).FindAllStringSubmatch(textOf(t, log), -1) {
			address = match[1]
		}
		return address != ""
	})
	return address
}

func metricsAddress(t *testing.T, u *harness.User) string {
	return loggedAddress(t, filepath.Join(u.Home, "engine.log"), "serving metrics")
}

// getWithToken returns the status 0 if nothing answers.
func getWithToken(url, token string) (status int, body string) {
	request, _ := http.NewRequest(http.MethodGet, url, nil)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, out)
	}
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	needCommand(t, "promtool", "--version")
	const rules, cases = "../../deploy/prometheus/sluice.rules.yml", "../../deploy/prometheus/sluice.rules.test.yml"
	promtool(t, "", "check", "rules", rules)
	promtool(t, "", "test", "rules", cases)
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(textOf(t, rules), -1) {
		contains(t, textOf(t, cases), "- alertname: "+alert[1]+"\n")
	}
}

func TestMetricsSettings(t *testing.T) {
	u := localUser(t)
	tokenFile := filepath.Join(u.Home, "metrics.token")
	u.Configure(`idle_exit = "1s"` + "\n" + metricsOn)
	u.Exits(0, "status")
	pid, page, first := u.Engine().PID, "http://"+metricsAddress(t, u)+"/metrics", textOf(t, tokenFile)
	answers := func(token string, want int) {
		t.Helper()
		status, _ := getWithToken(page, token)
		equal(t, "the status for "+token, status, want)
	}
	answers("", http.StatusUnauthorized)
	answers(first, http.StatusOK)

	other := harness.NewUser(t)
	other.Configure(`idle_exit = "3s"`)
	other.Exits(0, "status")
	awaitDeath(t, []int{other.Engine().PID})
	equal(t, "the engine that serves metrics, once a more patient one has left,", u.Engine().PID, pid)

	must(t, os.WriteFile(tokenFile, []byte("the-second-of-the-tokens\r\n"), 0o600))
	for config, want := range map[string]string{
		`listen = "9464"`:         "config.toml:2: metrics.listen: write an address and a port",
		`token_file = "~/token"`:  `config.toml:2: metrics.token_file: "~/token" is not an absolute path`,
		`cert_file = "/cert.pem"`: "config.toml:2: metrics.cert_file: it needs a key_file",
	} {
		u.Configure("[metrics]\n" + config)
		contains(t, u.Exits(2, "reload"), want)
	}
	answers(first, http.StatusOK)
	u.Configure(metricsOn)
	u.Exits(0, "reload")
	answers(first, http.StatusUnauthorized)
	answers("the-second-of-the-tokens", http.StatusOK)
	u.Configure("")
	u.Exits(0, "reload")
	answers("the-second-of-the-tokens", 0)
}

// A prometheus is a real one, with the shipped settings and rules.
type prometheus struct {
	t       *testing.T
	address string
}

func startPrometheus(t *testing.T, token string, targets ...string) prometheus {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../../deploy/prometheus")))
	config := strings.NewReplacer("127.0.0.1:9464", strings.Join(targets, `", "`), "30s", "500ms").Replace(textOf(t, dir, "prometheus.yml"))
	must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "sluice.token"), []byte(token), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	cmd := exec.Command("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	p := prometheus{t, loggedAddress(t, log.Name(), `"Listening on"`)}
	harness.Eventually(t, "Prometheus was ready", func() bool {
		status, _ := getWithToken("http://"+p.address+"/-/ready", "")
		return status == http.StatusOK
	})
	return p
}

func (p prometheus) ask(call string, data any) {
	p.t.Helper()
	status, body := getWithToken("http://"+p.address+"/api/v1/"+call, "")
	if status != http.StatusOK {
		p.t.Fatalf("%s: %s", call, body)
	}
	must(p.t, json.Unmarshal([]byte(body), &struct{ Data any }{data}))
}

// gives reports whether a query has a result that is a number.
func (p prometheus) gives(query string) bool {
	p.t.Helper()
	type sample struct{ Value [2]any }
	var data struct{ Result []sample }
	p.ask("query?query="+url.QueryEscape(query), &data)
	return slices.ContainsFunc(data.Result, func(s sample) bool { return s.Value[1] != "NaN" })
}

func (p prometheus) await(query string) {
	p.t.Helper()
	harness.Eventually(p.t, query, func() bool { return p.gives(query) })
}

// ruleQueries are the parts of the alerts without their thresholds, which a sound engine does not reach.
func (p prometheus) ruleQueries() (queries []string) {
	var data struct {
		Groups []struct{ Rules []struct{ Query string } }
	}
	p.ask("rules", &data)
	joint, threshold := regexp.MustCompile(` and | unless ignoring \(\w+\) `), regexp.MustCompile(` (==|<|>) [\d.]+$`)
	for _, group := range data.Groups {
		for _, rule := range group.Rules {
			for _, part := range joint.Split(rule.Query, -1) {
				queries = append(queries, threshold.ReplaceAllString(part, ""))
			}
		}
	}
	return queries
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(textOf(t, "../../deploy/grafana/sluice.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$instance", ".*", "$__rate_interval", "10m").Replace(target.Expr))
		}
	}
	return queries
}

func TestMetricsInPrometheus(t *testing.T) {
	t.Parallel()
	needCommand(t, "prometheus", "--version")
	u := slurmUser(t, harness.Slurm(t))
	u.Configure(briskPolling + metricsOn)
	u.Env = append(u.Env, "SECRET=hush-value")
	intercept(t, u, "squeue", `if mkdir "$here/failed-once" 2>/dev/null; then exit 1; fi; exec $real "$@"`)

	// The system service's totals, with this as its only engine.
	var service metrics.Service
	totals := metrics.NewTotals(func() metrics.Service { return service })
	service.Engines = map[uint32]pb.SluiceClient{1000: u.API()}
	endpoint := metrics.NewEndpoint(totals.Page, filepath.Join(u.Home, "metrics.token"))
	must(t, endpoint.Apply(home.MetricsConfig{Listen: "127.0.0.1:0"}))
	defer endpoint.Close()
	token, targets := textOf(t, u.Home, "metrics.token"), []string{metricsAddress(t, u), endpoint.Address()}
	p := startPrometheus(t, token, targets...)
	p.await("sum(up) == 2")

	work := job(`id="hush-a" estimate="1s"`, gate("go")) + job(`id="hush-b" estimate="1s" after="hush-a"`, "true")
	direct := u.Submit(work, "--name", "hush")
	u.Pack = "always"
	packed := u.Submit(work)
	u.Site = "local"
	local := u.Submit(work + job(`id="fails" after="hush-b"`, "false"))
	for _, query := range []string{
		`sluice_jobs{state="running"} == 3`, `sluice_runs{state="running"} == 3`, `sluice_waiting_jobs{reason="dependencies"} == 4`,
		`sluice_pilots{state="running"} == 1`, `sluice_pilot_cores{state="busy"} == 1`, "sluice_pilot_used_core_seconds_total > 0",
	} {
		p.await(fmt.Sprintf("count(%s) == 2", query))
	}
	u.Write("go", "")
	u.Exits(0, "wait", direct)
	u.Exits(0, "wait", packed)
	u.Exits(1, "wait", local)
	p.await(`count(sluice_attempts_total{outcome="success"} == 6) == 2`)
	values := u.Metrics()
	for name, want := range map[string]int{
		`sluice_jobs{state="running"}`: 0, `sluice_attempts_total{outcome="exit_code"}`: 1,
		`sluice_runs_ended_total{state="succeeded"}`: 2, `sluice_runs_ended_total{state="failed"}`: 1,
		`sluice_ready_wait_seconds_count{route="local"}`: 3, `sluice_dispatch_latency_seconds_count{route="local"}`: 3,
		`sluice_ready_wait_seconds_count{route="direct"}`: 2, `sluice_dispatch_latency_seconds_count{route="direct"}`: 2,
		`sluice_ready_wait_seconds_count{route="packed"}`: 2, `sluice_dispatch_latency_seconds_count{route="packed"}`: 2,
		`sluice_queue_wait_seconds_count{kind="direct"}`: 2, `sluice_queue_wait_seconds_count{kind="pilot"}`: 1,
		`sluice_batch_command_seconds_count{operation="submit"}`: 3, `sluice_batch_command_errors_total{operation="submit"}`: 0,
		`sluice_batch_command_errors_total{operation="list"}`: 1, "sluice_commit_errors_total": 0,
	} {
		equal(t, name, values[name], float64(want))
	}

	rules, panels := p.ruleQueries(), dashboardQueries(t)
	if len(rules) == 0 || len(panels) == 0 {
		t.Fatalf("there are %d queries in rules and %d in panels", len(rules), len(panels))
	}
	for _, query := range append(rules, panels...) {
		if !p.gives(query) {
			t.Errorf("there are no data for %s", query)
		}
	}
	for _, target := range targets {
		status, page := getWithToken("http://"+target+"/metrics", token)
		equal(t, "the status", status, http.StatusOK)
		promtool(t, page, "check", "metrics")
		equal(t, "what it tells of a user's work", regexp.MustCompile("hush|wörk|"+direct).FindString(page), "")
	}

	u.Exits(0, "stop")
	p.await(`sluice_engines{state="silent"} == 1`)
	equal(t, "that the totals outlive the engine", p.gives(fmt.Sprintf(`sluice_attempts_total{outcome="success", instance=%q} == 6`, endpoint.Address())), true)
}

func TestMetricsThatCannotBeServed(t *testing.T) {
	u := localUser(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	busy := fmt.Sprintf("[metrics]\nlisten = %q\n", taken.Addr())
	u.Configure(busy)
	contains(t, u.Exits(1, "doctor", "--quick", "--site", "local"), "listeners", "config.toml:2: metrics.listen", "already in use")

	public := filepath.Join(u.Home, "public")
	u.Shell(`umask 022; echo long-enough-for-a-token > "$1"`, public)
	for config, want := range map[string]string{
		busy: "config.toml:2: metrics.listen: ",
		metricsOn + "token_file = '/nowhere/token'":                          "config.toml:3: metrics.token_file: the folder /nowhere does not exist\n",
		metricsOn + "token_file = '" + public + "'":                          "config.toml:3: metrics.token_file: everybody can read",
		metricsOn + "cert_file = '/nowhere/cert'\nkey_file = '/nowhere/key'": "config.toml:3: metrics.cert_file: open /nowhere/cert",
	} {
		u.Configure(config)
		contains(t, u.Exits(2, "reload"), want)
	}

	u.Configure(busy)
	taken.Close()
	equal(t, "the address once it is free", metricsAddress(t, u), taken.Addr().String())
	u.Exits(0, "doctor", "--quick", "--site", "local")
}
