package hook

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/workflow"
)

const awkward = "a'\"$(touch oops)` <!channel> &"

func occasion(t *testing.T) Occasion {
	t.Parallel()
	dir := t.TempDir()
	return Occasion{
		Event:   workflow.Event{Number: 7, Kind: workflow.Failure, Patterns: []string{awkward}, Detail: "exit code 3"},
		Run:     workflow.Run{ID: "r1", Name: "flow", Dir: dir, Folder: filepath.Join(dir, ".sluice", "r1")},
		Context: workflow.Context{Env: workflow.Environment{"PATH=" + os.Getenv("PATH")}, Umask: 0o027},
	}
}

func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if got := fmt.Sprint(err); !workflow.Match(want, got) || strings.Contains(got, "s3cret") {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCommandGetsTextAsText(t *testing.T) {
	o := occasion(t)
	command := `printf '%s|' "$SLUICE_JOB" "$(umask)" "$PWD"; echo more >/dev/stderr; cat; false | true; echo unreached`
	checkError(t, Fire(t.Context(), workflow.Hook{Command: command}, o), "the command failed: exit status 1 (see */.sluice/r1/hooks.log)")
	log, _ := os.ReadFile(filepath.Join(o.Run.Folder, "hooks.log"))
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	var got facts
	if len(lines) != 3 || lines[1] != awkward+"|0027|"+o.Run.Dir+"|more" || json.Unmarshal([]byte(lines[2]), &got) != nil {
		t.Fatalf("the log is:\n%s", log)
	}
	if got.Job != awkward || !strings.HasSuffix(got.Text, "&lt;!channel&gt; &amp;: exit code 3") {
		t.Errorf("the facts are %+v", got)
	}
}

func TestCommandRunsWithoutItsLog(t *testing.T) {
	o := occasion(t)
	o.Run.Folder = filepath.Join(os.DevNull, "r1")
	checkError(t, Fire(t.Context(), workflow.Hook{Command: "seq 100000"}, o), "<nil>")
}

func TestCommandMayLeaveWorkInTheBackground(t *testing.T) {
	o := occasion(t)
	checkError(t, Fire(t.Context(), workflow.Hook{Command: "mkfifo pipe; echo delivered >pipe &"}, o), "<nil>")
	if got, err := os.ReadFile(filepath.Join(o.Run.Dir, "pipe")); string(got) != "delivered\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWebhookAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		codes []int
		want  string
	}{
		"accepted":   {[]int{204}, "<nil>"},
		"recovering": {[]int{503, 429, 200}, "<nil>"},
		"broken":     {[]int{500, 500, 500, 502}, "posting to 127.0.0.1:* failed at try 4: it answered 502 Bad Gateway"},
		"refused":    {[]int{404}, "*try 1: it answered 404 Not Found"},
		"moved":      {[]int{307}, "*redirects are not followed"},
	} {
		t.Run(name, func(t *testing.T) {
			o := occasion(t)
			var calls atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); string(body) != string(o.facts().json()) || r.Header.Get("Content-Type") != "application/json" {
					t.Errorf("got %s with %v", body, r.Header)
				}
				w.Header().Set("Location", "/s3cret/elsewhere")
				w.WriteHeader(c.codes[min(int(calls.Add(1)), len(c.codes))-1])
			}))
			defer server.Close()
			checkError(t, Fire(t.Context(), workflow.Hook{URL: server.URL + "/s3cret"}, o), c.want)
			if int(calls.Load()) != len(c.codes) {
				t.Errorf("there were %d calls, want %d", calls.Load(), len(c.codes))
			}
		})
	}
}

func TestWebhookErrorsHideTheURL(t *testing.T) {
	for want, serve := range map[string]func(http.ResponseWriter, *http.Request){
		"*its time limit of 9s was up": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
		"*malformed HTTP status code": func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "POST %s HTTP/1.1\r\n\r\n", r.URL)
			conn.Close()
		},
	} {
		t.Run(want, func(t *testing.T) {
			o := occasion(t)
			server := httptest.NewServer(http.HandlerFunc(serve))
			defer server.Close()
			address := "http://me:s3cret@" + server.Listener.Addr().String() + "/s3cret?token=s3cret"
			checkError(t, Fire(t.Context(), workflow.Hook{URL: address, Timeout: 9 * time.Second}, o), want)
		})
	}
}

func TestWebhookUsesTheRunsProxy(t *testing.T) {
	o := occasion(t)
	const address = "http://chat.invalid/s3cret"
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != address {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer proxy.Close()
	o.Context.Env = append(o.Context.Env, "http_proxy="+proxy.URL)
	checkError(t, Fire(t.Context(), workflow.Hook{URL: address}, o), "<nil>")
}
