package wrapper

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"sluice/internal/workflow"
)

const (
	// scanPause is for network file systems, which do not announce other hosts' files.
	scanPause  = time.Second
	blindAfter = 10 * time.Second
)

// Spools reads the records of many runs, each in a goroutine of its own, so that
// a hung file system holds up only the runs on it.
type Spools struct {
	// deliver returns true once the reports are saved, and their files may go.
	deliver func([]workflow.Report) bool

	mu     sync.Mutex
	spools map[string]*spool // by directory
	notify *fsnotify.Watcher // nil until needed, or if the user has none left
}

type spool struct {
	run     workflow.Run
	wake    chan struct{}
	done    chan struct{}
	cleaned chan struct{} // the done of the spool before it, if any
	stop    context.CancelCauseFunc
	readAt  time.Time
	busy    bool    // the batch system has jobs of the run
	pauses  *[]byte // that have yet to be written
}

var errSettled = errors.New("settled")

// NewSpools returns a reader of no runs.
func NewSpools(deliver func([]workflow.Report) bool) *Spools {
	return &Spools{deliver: deliver, spools: map[string]*spool{}}
}

// Watch delivers a run's records until ctx ends or the run is settled.
func (s *Spools) Watch(ctx context.Context, run workflow.Run, marks []workflow.Mark) {
	ctx, stop := context.WithCancelCause(ctx)
	sp := &spool{run: run, pauses: new(pausesOf(marks)), done: make(chan struct{}), wake: make(chan struct{}, 1), stop: stop, busy: run.Counts.Active() > 0}
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.spools[spoolDir(run.Folder)]; earlier != nil {
		sp.cleaned = earlier.done
	}
	s.spools[spoolDir(run.Folder)] = sp
	if s.notify == nil {
		if s.notify, _ = fsnotify.NewWatcher(); s.notify != nil {
			go s.relay(s.notify)
		}
	}
	go s.follow(ctx, sp, s.notify)
}

// Update takes what has been saved of a run. One with no jobs out is not scanned.
func (s *Spools) Update(changes *workflow.Changes) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sp, busy := s.spools[spoolDir(changes.Run.Folder)], changes.Run.Counts.Active() > 0
	if sp == nil || sp.busy == busy && changes.Marks == nil {
		return
	}
	if sp.busy = busy; changes.Marks != nil {
		sp.pauses = new(pausesOf(changes.Marks))
	}
	sp.rouse()
}

// Settle stops watching a run, and cleans its folder.
func (s *Spools) Settle(run workflow.Run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sp := s.spools[spoolDir(run.Folder)]; sp != nil {
		sp.stop(errSettled)
	}
}

// Close frees what Watch took, once its contexts have ended.
func (s *Spools) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.notify != nil {
		_ = s.notify.Close()
	}
}

// Blind returns the runs whose records have not been read lately.
func (s *Spools) Blind() map[workflow.RunID]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	blind := map[workflow.RunID]bool{}
	for _, sp := range s.spools {
		if sp.busy && time.Since(sp.readAt) > blindAfter {
			blind[sp.run.ID] = true
		}
	}
	return blind
}

func (s *Spools) relay(notify *fsnotify.Watcher) {
	for {
		select {
		case event, open := <-notify.Events:
			if !open {
				return
			}
			if event.Has(fsnotify.Create) && !strings.HasPrefix(filepath.Base(event.Name), ".") {
				s.wake(filepath.Dir(event.Name))
			}
		case <-notify.Errors: //nolint:errcheck // the next scan makes up for it
		}
	}
}

func (s *Spools) wake(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sp := s.spools[dir]; sp != nil {
		sp.rouse()
	}
}

func (sp *spool) rouse() {
	select {
	case sp.wake <- struct{}{}:
	default:
	}
}

func (s *Spools) follow(ctx context.Context, sp *spool, notify *fsnotify.Watcher) {
	if sp.cleaned != nil {
		<-sp.cleaned
	}
	for busy, notified := false, notify == nil; ctx.Err() == nil; {
		// It only saves time; removing the folder undoes it.
		notified = notified || notify.Add(spoolDir(sp.run.Folder)) == nil
		s.publishPauses(sp)
		err := s.scan(&sp.run, busy)
		var again <-chan time.Time
		s.mu.Lock()
		if err == nil {
			sp.readAt = time.Now()
		}
		if busy = sp.busy; busy {
			again = time.After(scanPause)
		}
		s.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-sp.wake:
		case <-again:
		}
	}
	if errors.Is(context.Cause(ctx), errSettled) {
		Clean(sp.run.Folder)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if close(sp.done); s.spools[spoolDir(sp.run.Folder)] == sp {
		delete(s.spools, spoolDir(sp.run.Folder))
	}
}

func (s *Spools) publishPauses(sp *spool) {
	s.mu.Lock()
	pauses := sp.pauses
	s.mu.Unlock()
	if pauses != nil && writePauses(sp.run.Folder, *pauses) == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if sp.pauses == pauses {
			sp.pauses = nil
		}
	}
}

// AwaitClean returns once the folder of a run that was settled, and is watched again,
// has been cleaned, so that it can be used again.
func (s *Spools) AwaitClean(folder string) {
	s.mu.Lock()
	sp := s.spools[spoolDir(folder)]
	s.mu.Unlock()
	if sp != nil && sp.cleaned != nil {
		<-sp.cleaned
	}
}

func (s *Spools) scan(run *workflow.Run, busy bool) error {
	dir := spoolDir(run.Folder)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		// Deleted, and so without records, unless the whole file system is away.
		if _, err = os.Stat(run.Dir); err == nil && busy {
			_ = Prepare(run.Folder) // for the jobs that are still queued
		}
	}
	if err != nil {
		return err
	}
	var reports []workflow.Report
	var files []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		line, readErr := os.ReadFile(path)
		// One that makes no sense proves nothing; the batch system's verdict decides.
		if report, parseErr := parseRecord(run.ID, entry.Name(), string(line)); readErr != nil {
			err = readErr
		} else if parseErr == nil {
			reports, files = append(reports, report), append(files, path)
		}
	}
	if len(reports) > 0 && !s.deliver(reports) {
		return context.Canceled
	}
	for _, path := range files {
		_ = os.Remove(path) // else it is delivered again, which is harmless
	}
	return err
}
