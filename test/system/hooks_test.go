package system_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/test/harness"
)

func hook(attributes, command string) string {
	return fmt.Sprintf("<hook %s><command><![CDATA[%s]]></command></hook>\n", attributes, command)
}

func awaitLedger(t *testing.T, u *harness.User, want string) {
	t.Helper()
	harness.Eventually(t, "the ledger was long enough", func() bool { return len(ledger(u)) >= len(want) })
	equal(t, "the ledger", ledger(u), want)
}

func awaitEvent(t *testing.T, u *harness.User, run, part string) {
	t.Helper()
	harness.Eventually(t, "the history had "+part, func() bool { return strings.Contains(u.Exits(0, "events", run), part) })
}

func TestHooksAreToldInOrder(t *testing.T) {
	u := localUser(t)
	u.Env = append(u.Env, "token=saved", "BASH_FUNC_exported%%=() { echo function; }")
	u.Configure("[[hooks]]\r\non = [\"failure\", \"completion\"]\r\ncommand = '''echo \"settings:$SLUICE_EVENT:$who\" >>ledger\r\ntrue'''") // as Windows saves it
	run := u.Submit(`<param name="who" value="me"/>`+
		hook(`on="failure"`, `cat >facts.json; printf '%s|' "$SLUICE_RUN" "$SLUICE_NAME" "$SLUICE_JOB" "$SLUICE_CAUSE" "$token" "$(exported)" >variables
			`+gate("go")+`; echo "failure:$who" >>ledger`)+
		hook(`on="completion"`, `echo "completion:$SLUICE_STATE" >>ledger; echo said so`)+
		hook(`on="stall"`, `echo stall >>ledger`)+
		job(`id="a'$(b)"`, "exit 3"), "--name", "$(touch oops)")
	u.Exits(1, "wait", run)
	u.Write("go", "")
	awaitLedger(t, u, "failure:me settings:failure: completion:failed settings:completion:")
	u.Exits(0, "stop")
	equal(t, "the variables", u.Read("variables"), run+"|$(touch oops)|a'$(b)|exit code 3|saved|function|")
	contains(t, u.Read("facts.json"), `"event":"failure"`, `"run":"`+run, `"job":"a'$(b)"`, `"cause":"exit code 3"`)
	contains(t, u.Read(".sluice/"+run+"/hooks.log"), "completion, flow.xml:", "said so")

	u.Exits(0, "status")
	u.Exits(0, "stop")
	equal(t, "after a restart, the number of calls", len(strings.Fields(ledger(u))), 4)
}

func TestAHookMayRerunItsRun(t *testing.T) {
	u := localUser(t)
	u.Env = append(u.Env, "SLUICE_HOME=../home")
	run := u.Submit(hook(`on="completion"`, `echo "$SLUICE_STATE" >>ledger
		if [[ $SLUICE_STATE == failed ]]; then touch mended; cd /; sluice rerun "$SLUICE_RUN"; sluice wait "$SLUICE_RUN"; fi`) +
		job(`id="a"`, "test -e mended"))
	awaitLedger(t, u, "failed succeeded")
	u.Expect(run, map[string]string{"a": "succeeded 2 success"})
}

func TestAHookMayMoveAStalledRun(t *testing.T) {
	u, _ := closedSlurm(t)
	run := u.Submit(hook(`on="stall"`, `echo "$SLUICE_STATE: $SLUICE_CAUSE" >cause; sluice move "$SLUICE_RUN" --to short`) + job(`id="a" walltime="1m"`, "true"))
	u.Exits(0, "wait", run)
	contains(t, u.Read("cause"), "stalled: ", "PartitionDown")
}

func TestASlowHookHoldsUpNothingElse(t *testing.T) {
	u := localUser(t)
	slow := u.Submit(hook(`on="failure"`, gate("go")) + hook(`on="completion" timeout="2s"`, `sleep 600 & echo $$ $! >pids; wait`) +
		hook(`on="completion"`, "echo slow >>ledger") + job(`id="a"`, "false"))
	u.Exits(1, "wait", slow)
	u.Submit(hook(`on="completion"`, "echo quick >>ledger") + job(`id="a"`, "true"))
	awaitLedger(t, u, "quick")
	u.Write("go", "")
	awaitLedger(t, u, "quick slow")
	awaitDeath(t, pidsIn(t, u.Read("pids")))
	contains(t, u.Exits(0, "events", slow), "the completion hook at flow.xml:3: the command was killed, as its time limit of 2s was up")
}

func TestHooksAreBounded(t *testing.T) {
	u := localUser(t)
	const most, runs = 32, 34
	for range runs {
		u.Exits(0, "wait", u.Submit(hook(`on="completion"`, "echo x >>ledger; until [ -e go ]; do sleep 1; done")+job(`id="a"`, "true")))
	}
	awaitLedger(t, u, strings.TrimSpace(strings.Repeat("x ", most)))
	u.Write("go", "")
	awaitLedger(t, u, strings.TrimSpace(strings.Repeat("x ", runs)))
}

func TestHooksOutliveTheirEngine(t *testing.T) {
	t.Parallel()
	for ending, want := range map[string]string{"killed": "first second second third", "stopped": "first second third"} {
		t.Run(ending, func(t *testing.T) {
			u := localUser(t)
			run := u.Submit(hook(`on="completion"`, "echo first >>ledger") +
				hook(`on="completion"`, `echo second >>ledger; [[ -e pids ]] || { sleep 600 & echo $$ $! >pids; wait; }`) +
				hook(`on="completion"`, "echo third >>ledger") + job(`id="a"`, "true"))
			pids := pidsIn(t, u.AwaitFile("pids"))
			if ending == "killed" {
				u.KillEngine()
			} else {
				u.Exits(0, "stop")
				contains(t, u.Exits(0, "events", run), "the command was killed, as the engine has stopped")
			}
			awaitDeath(t, pids)
			u.Exits(0, "status")
			awaitLedger(t, u, want)
		})
	}
}

func TestAStoppingEngineServesItsHook(t *testing.T) {
	u := localUser(t)
	u.Exits(0, "wait", u.Submit(hook(`on="completion"`, "sleep 1; sluice status >/dev/null; echo done >>ledger")+job(`id="a"`, "true")))
	u.Exits(0, "stop")
	equal(t, "the ledger", ledger(u), "done")
	equal(t, "the engine's process", u.Engine().PID, 0)
}

func TestAnIdleEngineStaysForAHook(t *testing.T) {
	u := localUser(t)
	u.Configure(`idle_exit = "1s"`)
	// Longer than a stopping engine would wait.
	u.Submit(hook(`on="completion"`, "echo $PPID >engine; sleep 14; echo done >>ledger") + job(`id="a"`, "true"))
	awaitDeath(t, pidsIn(t, u.AwaitFile("engine")))
	equal(t, "the ledger", ledger(u), "done")
}

func TestWebhooks(t *testing.T) {
	u := localUser(t)
	posts := make(chan map[string]any, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body map[string]any
		if r.URL.Path != "/s3cret" || json.NewDecoder(r.Body).Decode(&body) != nil {
			w.WriteHeader(http.StatusGone)
			return
		}
		posts <- body
	}))
	defer server.Close()
	run := u.Submit(`<hook on="completion" url="` + server.URL + `/s3cret/gone"/>` + job(`id="a"`, gate("go")))
	// The settings count as they are when the event comes, and a sound hook survives a bad one.
	u.Configure("[[hooks]]\non = \"completion\"\nurl = \"" + server.URL + "/s3cret\"\n[[hooks]]\non = [\"completion\"]\nurl = \"s3cret\"")
	u.Write("go", "")
	awaitEvent(t, u, run, "config.toml:6: hooks[2].url: it is no web address")
	equal(t, "the number of posts", len(posts), 1)
	equal(t, "the text", (<-posts)["text"], any("Run "+run+" (flow) has ended: succeeded"))
	contains(t, u.Exits(0, "events", run), "posting to "+server.Listener.Addr().String()+" failed", "410 Gone")

	u.Configure("[[hooks]]\nurl = " + server.URL + "/s3cret")
	u.Exits(0, "stop")
	said := u.Exits(0, "events", run, "--json") + u.Exits(2, "submit", "flow.xml")
	log, err := os.ReadFile(filepath.Join(u.Home, "engine.log"))
	must(t, err)
	if said += string(log); strings.Contains(said, "s3cret") {
		t.Errorf("the URL shows in:\n%s", said)
	}
}

func TestBadHookSettings(t *testing.T) {
	u := localUser(t)
	u.Write("flow.xml", "<workflow>"+job(`id="a"`, "true")+"</workflow>")
	const sound = "[[hooks]]\non = [\"stall\"]\ncommand = \"true\"\n"
	for config, want := range map[string]string{
		"[hooks]\non = [\"stall\"]":                                "config.toml:1: hooks: give each hook a section [[hooks]]",
		sound + "[[hooks]]\non = [\"stall\"]":                      "config.toml:4: hooks[2]: give it either a command or a url",
		sound + "url = \"http://a.invalid\"":                       "config.toml:1: hooks[1]: give it either a command or a url",
		sound + "[[hooks]]\ncommand = \"true\"":                    "config.toml:4: hooks[2].on: it names no event",
		sound + "[[hooks]]\ncommand = \"true\"\non = [\"failed\"]": `config.toml:6: hooks[2].on: "failed" is no event`,
		sound + "timeout = 30":                                     `config.toml:4: hooks[1].timeout: "30" is ambiguous`,
		sound + "cmd = \"true\"":                                   "config.toml:4: unknown key hooks[1].cmd; the keys here are command, on, timeout, url",
		"\nhooks = [{on = \"stall\", command = 3}]":                "config.toml:2: hooks[1].command: write it as text",
	} {
		u.Configure(config)
		contains(t, u.Exits(2, "submit", "flow.xml", "--site", "local"), want)
	}
}
