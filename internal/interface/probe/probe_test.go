package probe

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sluice/internal/workflow"
	"sluice/test/harness"
)

// A driver stands where the engine does.
type driver struct {
	*Prober
	t      *testing.T
	dir    string
	keys   workflow.ConditionIndex
	latest map[workflow.ProbeKey]workflow.Sighting
	counts map[workflow.ProbeKey]int
}

func drive(t *testing.T) *driver {
	t.Parallel()
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	return &driver{Prober: newProber(t.Context(), func() {}), t: t, dir: dir, latest: map[workflow.ProbeKey]workflow.Sighting{}, counts: map[workflow.ProbeKey]int{}}
}

func (d *driver) start(c workflow.Condition) workflow.ProbeKey {
	d.keys++
	key := workflow.ProbeKey{Run: "run", Condition: d.keys}
	d.Start(workflow.Probe{Key: key, Condition: &c, Dir: d.dir, Context: &workflow.Context{Env: []string{"PATH=" + os.Getenv("PATH"), "saved=secret"}, Umask: 0o027}})
	return key
}

func (d *driver) file(path string) workflow.ProbeKey {
	return d.start(workflow.Condition{Kind: workflow.FileReady, Path: path})
}

func (d *driver) test(script string, timeout time.Duration) workflow.ProbeKey {
	return d.start(workflow.Condition{Kind: workflow.TestPasses, Command: script, Every: 50 * time.Millisecond, Timeout: timeout, Vars: []workflow.Var{{Name: "own", Value: "$(a b)"}}})
}

func describe(s workflow.Sighting) string {
	if s.Trouble != "" {
		return s.Trouble
	}
	return fmt.Sprintf("exists=%v size=%d code=%d line=%s.", s.Exists, s.Size, s.ExitCode, s.LastLine)
}

func (d *driver) await(key workflow.ProbeKey, part string) {
	d.t.Helper()
	harness.Eventually(d.t, "a sighting had "+part, func() bool {
		for _, s := range d.Take() {
			d.latest[s.Key] = s
			d.counts[s.Key]++
		}
		return d.counts[key] > 0 && strings.Contains(describe(d.latest[key]), part)
	})
}

func (d *driver) first(key workflow.ProbeKey, part string) {
	d.t.Helper()
	if d.await(key, ""); !strings.Contains(describe(d.latest[key]), part) {
		d.t.Errorf("got %q, want %q", describe(d.latest[key]), part)
	}
}

func (d *driver) write(name, content string) {
	path := filepath.Join(d.dir, name)
	if _ = os.MkdirAll(filepath.Dir(path), 0o755); os.WriteFile(path, []byte(content), 0o644) != nil {
		d.t.Fatal("cannot write ", name)
	}
}

func (d *driver) link(name, target string) {
	if err := os.Symlink(target, filepath.Join(d.dir, name)); err != nil {
		d.t.Fatal(err)
	}
}

func (d *driver) words(name string) []string {
	content, _ := os.ReadFile(filepath.Join(d.dir, name))
	return strings.Fields(string(content))
}

func TestPathsMeanWhatTheyDoToTheKernel(t *testing.T) {
	d := drive(t)
	d.write("a/b/deep", "1")
	d.write("a/beside", "22")
	d.link("near", "a/b")
	d.link("far", d.dir+"/near/deep")
	d.link("dangling", "nothing")
	d.link("loop", "loop")
	for path, want := range map[string]string{
		"a//./b/deep": "true size=1", d.dir + "/a/beside": "true size=2", "far": "true size=1", "near/../beside": "true size=2", "near/": "true", "/": "true",
		"dangling": "false", "no/such/file": "false", "no/../far": "false",
		"loop": "too many levels", "far/x": "a/b/deep: not a directory", strings.Repeat("x", 300): "too long",
	} {
		d.first(d.file(path), want)
	}
}

func TestOnlyChangesAreReported(t *testing.T) {
	d := drive(t)
	still, growing := d.file("never"), d.file("new/file")
	d.first(growing, "false")
	d.write("new/file", "abc")
	d.await(growing, "size=3")

	old := workflow.Condition{Kind: workflow.FileReady, Path: "new/file", MinAge: time.Second}
	aging := d.start(old)
	harness.Eventually(t, "the file was old enough", func() bool { d.await(aging, ""); return old.HoldsFor(d.latest[aging]) })
	if d.counts[still] != 1 {
		t.Errorf("a file that never changed had %d sightings", d.counts[still])
	}

	unread := d.file("unread")
	harness.Eventually(t, "there was news", func() bool { d.mu.Lock(); defer d.mu.Unlock(); return len(d.news) > 0 })
	for _, key := range []workflow.ProbeKey{still, growing, aging, unread} {
		d.Stop(key)
	}
	d.write("never", "")
	harness.Eventually(t, "the rounds ended", func() bool { d.mu.Lock(); defer d.mu.Unlock(); return !d.files.pacing })
	if news := d.Take(); len(news) > 0 {
		t.Errorf("stopped probes gave %v", news)
	}
}

func TestARoundLooksAtAPathOnce(t *testing.T) {
	d := drive(t)
	var shared, single atomic.Int32
	d.files.look = func(path string) finding {
		if count := map[string]*atomic.Int32{"shared": &shared, "single": &single}[filepath.Base(path)]; count != nil {
			count.Add(1)
		}
		return look(path)
	}
	for range 200 {
		d.file("shared")
		d.await(d.file(d.dir+"/./shared"), "")
	}
	d.await(d.file("single"), "")
	before := shared.Load()
	harness.Eventually(t, "two rounds passed", func() bool { return single.Load() > 2 })
	if calls := shared.Load() - before; calls > 10 {
		t.Errorf("400 probes of one file made %d calls in two rounds", calls)
	}
}

func TestHangs(t *testing.T) {
	for name, c := range map[string]struct {
		hangs   string
		threads int32
	}{"a whole file system": {"/mount", 1}, "file by file": {"/file", callsPerDevice}} {
		t.Run(name, func(t *testing.T) {
			d := drive(t)
			var stuck atomic.Int32
			thawed := make(chan struct{})
			thaw := sync.OnceFunc(func() { close(thawed) })
			defer thaw()
			d.files.limit = 300 * time.Millisecond
			d.files.look = func(path string) finding {
				_, below, _ := strings.Cut(path, d.dir)
				if strings.Contains(below, c.hangs) {
					stuck.Add(1)
					<-thawed
				}
				f := look(path)
				if strings.HasPrefix(below, "/mount") {
					f.device++
				}
				return f
			}
			d.link("link", "mount")
			var keys []workflow.ProbeKey
			for i := range 100 {
				d.write(fmt.Sprintf("mount/%d/file", i), "")
				keys = append(keys, d.file(fmt.Sprintf("%s/%d/file", []string{"mount", "link"}[i%2], i)))
			}
			healthy := d.file("healthy")
			for _, key := range keys {
				d.first(key, "does not answer")
			}
			d.first(healthy, "false")
			d.write("healthy", "")
			d.await(healthy, "true")
			if stuck.Load() != c.threads {
				t.Errorf("%d calls hang, want %d", stuck.Load(), c.threads)
			}
			thaw()
			for _, key := range keys {
				d.await(key, "true")
			}
		})
	}
}

func TestASlowFileSystemStillAnswers(t *testing.T) {
	d := drive(t)
	d.write("slow/a/1", "")
	d.write("slow/a/2", "")
	d.files.look = func(path string) finding {
		if strings.HasPrefix(path, d.dir+"/slow") {
			time.Sleep(3 * patience)
		}
		return look(path)
	}
	for _, key := range []workflow.ProbeKey{d.file("slow/a/1"), d.file("slow/a/2")} {
		d.await(key, "true")
	}
}

func TestWhatATestSeesAndSays(t *testing.T) {
	d := drive(t)
	for script, want := range map[string]string{
		`echo "$saved $own $(umask) $PWD ${HOME-none}"`: "code=0 line=secret $(a b) 0027 " + d.dir + " none.",
		`false | true; echo went on`:                    "code=1 line=.",
		`seq 100000; printf 'last\xff\n\n' >&2; exit 7`: "code=7 line=last?.",
		`printf %09000d 0`:                              "line=" + strings.Repeat("0", longestLine) + "….",
		`kill -KILL $$`:                                 "signal: killed",
	} {
		key := d.test(script, 0)
		d.first(key, want)
		d.Stop(key)
	}
	d.dir += "/gone"
	d.first(d.test("true", 0), "could not start")
}

func TestNothingOfATestIsLeft(t *testing.T) {
	d := drive(t)
	const child = `[ -e %[1]s ] || { sleep 600 >/dev/null 2>&1 & echo $! >%[1]s; }; `
	d.first(d.test(fmt.Sprintf(child, "ended"), 0), "code=0")
	d.first(d.test(fmt.Sprintf(child, "late")+"sleep 600", time.Second), "it took over 1s")
	stopped := d.test(fmt.Sprintf(child, "stopped")+"wait", time.Hour)
	for _, name := range []string{"stopped", "ended", "late"} {
		harness.Eventually(t, name+" began", func() bool { return len(d.words(name)) > 0 })
		d.Stop(stopped)
		pid, _ := strconv.Atoi(d.words(name)[0])
		harness.Eventually(t, "the child of "+name+" died", func() bool { return !harness.Alive(pid) })
	}
}

func TestSlowTestsTakeTurns(t *testing.T) {
	d := drive(t)
	const slow = testsAtOnce + 4
	for range slow {
		d.test("echo $$ >>began; exec sleep 600", time.Second)
	}
	d.test("echo >>quick .", 0)
	harness.Eventually(t, "all had a second turn", func() bool {
		alive := 0
		for _, word := range d.words("began") {
			if pid, _ := strconv.Atoi(word); syscall.Kill(pid, 0) == nil {
				alive++
			}
		}
		if alive > testsAtOnce {
			t.Fatalf("%d tests run at once", alive)
		}
		return len(d.words("began")) >= 2*slow && len(d.words("quick")) > 2
	})
}
