package cli_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/creack/pty"

	"sluice/test/harness"
)

const gatedWorkflow = `<workflow name="gated">
  <job id="first"><command>true</command></job>
  <job id="held-at-the-gate-with-a-name-that-is-far-too-long-for-the-window" after="first">
    <command>until [ -e gate ]; do sleep 0.02; done</command>
  </job>
</workflow>`

const columns = 50

var (
	escapeSequence = regexp.MustCompile(`\x1b\[[0-?]*[A-Za-z]`)
	colour         = regexp.MustCompile(`\x1b\[[0-9;]*m`)
)

// A terminal is `sluice run` in a pseudo-terminal, held up at its second job.
type terminal struct {
	folder   string
	command  *exec.Cmd
	keyboard *os.File
	closed   chan struct{}
}

func startInTerminal(t *testing.T, variable string) *terminal {
	t.Helper()
	binary, folder := harness.Binary(t), t.TempDir()
	check(t, os.WriteFile(filepath.Join(folder, "gated.xml"), []byte(gatedWorkflow), 0o600))
	command := exec.Command(binary, "run", "gated.xml", "--site", "local")
	command.Dir = folder
	command.Env = []string{variable, "PATH=" + os.Getenv("PATH"), "SLUICE_HOME=" + filepath.Join(folder, "home"), "TERM=xterm",
		"SLUICE_LISTEN=127.0.0.1:0", "GORACE=" + os.Getenv("GORACE")}
	t.Cleanup(func() { shutDown(binary, command.Env) })

	transcript, err := os.Create(filepath.Join(folder, "transcript"))
	check(t, err)
	keyboard, err := pty.StartWithSize(command, &pty.Winsize{Cols: columns, Rows: 24})
	check(t, err)
	t.Cleanup(func() { keyboard.Close() })
	term := &terminal{folder: folder, command: command, keyboard: keyboard, closed: make(chan struct{})}
	go func() {
		defer close(term.closed)
		defer transcript.Close()
		_, _ = io.Copy(transcript, keyboard) // ends in an error when the program has gone
	}()
	term.await(t, "running  held")
	return term
}

func (term *terminal) await(t *testing.T, words string) {
	t.Helper()
	if !eventually(func() bool { return strings.Contains(escapeSequence.ReplaceAllString(term.shown(), ""), words) }) {
		t.Fatalf("%q never showed in %q", words, term.shown())
	}
}

// sluice runs another command against the same engine.
func (term *terminal) sluice(t *testing.T, args ...string) {
	t.Helper()
	command := exec.Command(term.command.Path, args...)
	command.Env = term.command.Env
	check(t, command.Run())
}

func (term *terminal) shown() string {
	transcript, _ := os.ReadFile(filepath.Join(term.folder, "transcript"))
	return string(transcript)
}

// finish gives the frames, and what was printed after the last was erased.
func (term *terminal) finish(t *testing.T, wantCode int) (frames, after string) {
	t.Helper()
	_ = term.command.Wait()
	<-term.closed
	frames, after, erased := strings.Cut(term.shown(), "\r\x1b[J")
	if code := term.command.ProcessState.ExitCode(); code != wantCode || !erased {
		t.Fatalf("exit code %d, want %d and an erased display, after %q", code, wantCode, term.shown())
	}
	return frames, escapeSequence.ReplaceAllString(after, "")
}

func TestTerminal_DrawsWithinTheWindowThenSumsUp(t *testing.T) {
	term := startInTerminal(t, "LANG=C.UTF-8")
	check(t, os.WriteFile(filepath.Join(term.folder, "gate"), nil, 0o600))
	frames, after := term.finish(t, 0)

	if !colour.MatchString(frames) || strings.Contains(frames, "\x1b[?25l") {
		t.Errorf("want colour and a visible cursor in %q", frames)
	}
	frames = escapeSequence.ReplaceAllString(frames, "")
	mustContain(t, frames, "2 jobs on local", "━─", " 50%", "1 succeeded, 1 running")
	for line := range strings.FieldsFuncSeq(frames, func(r rune) bool { return r == '\r' || r == '\n' }) {
		if utf8.RuneCountInString(line) >= columns {
			t.Errorf("%q would wrap", line)
		}
	}
	mustContain(t, after, "(gated) succeeded in")
}

func TestTerminal_ControlCLeavesTheRunGoing(t *testing.T) {
	term := startInTerminal(t, "NO_COLOR=1")
	_, err := term.keyboard.WriteString("\x03")
	check(t, err)
	frames, after := term.finish(t, 130)

	if colour.MatchString(term.shown()) {
		t.Errorf("NO_COLOR was ignored in %q", term.shown())
	}
	mustContain(t, frames, "#-")
	mustContain(t, after, "is still going", "sluice wait ", "sluice cancel ")

	check(t, os.WriteFile(filepath.Join(term.folder, "gate"), nil, 0o600))
	term.sluice(t, "wait", "gated")
}

func TestTerminal_ShowsAPauseAndWaitsOn(t *testing.T) {
	term := startInTerminal(t, "NO_COLOR=1")
	term.sluice(t, "pause", "gated", "--now")
	term.await(t, "Paused. Carry on with: sluice resume")
	term.await(t, "paused   held")
	check(t, os.WriteFile(filepath.Join(term.folder, "gate"), nil, 0o600))
	term.sluice(t, "resume", "gated")
	term.finish(t, 0)
	if shown := term.shown(); strings.Count(shown, "is paused; waiting") != 1 {
		t.Errorf("want one notice of the pause in %q", shown)
	}
}

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %q", part, text)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
