package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"sluice/internal/workflow"
)

// mostLinks is the kernel's own limit.
const mostLinks = 40

// A walker looks at a queue of files, and at each folder and link on the way to them, once.
// Going down from the root refreshes a folder before a name is sought in it, and makes
// all the paths on a hung file system meet at one call.
//
// It holds the Prober's lock at all times but during a call.
type walker struct {
	*Prober
	queue []*watch
	found map[string]finding

	call call
	// waiting are the watches that need its call, its own first.
	waiting []*watch
}

type call struct {
	path   string
	device uint64 // of its folder
	began  time.Time
}

func (c call) lasted(d time.Duration) bool { return c.path != "" && time.Since(c.began) >= d }

// errLeft means that a watch is no longer this walker's.
var errLeft = errors.New("left to another")

func (k *walker) walk() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for len(k.queue) > 0 && k.ctx.Err() == nil {
		w := k.queue[0]
		if k.queue = k.queue[1:]; w.stopped {
			continue
		}
		if f := k.find(w, w.path, 0); !errors.Is(f.err, errLeft) {
			k.finish(w, f)
		}
	}
	k.files.walkers = slices.DeleteFunc(k.files.walkers, func(other *walker) bool { return other == k })
}

func (k *walker) finish(w *watch, f finding) {
	s := workflow.Sighting{At: workflow.At(f.at)}
	if f.err == nil {
		s.Exists, s.Size, s.Modified = true, f.size, f.modified
	} else if !errors.Is(f.err, fs.ErrNotExist) {
		s.Trouble = fmt.Sprintf("cannot look at %s: %v", f.path, f.err)
	}
	w.walked = false
	k.report(w, s)
}

// find follows an absolute path as the kernel would.
func (k *walker) find(w *watch, path string, links int) finding {
	if path == "" || path == "/" {
		return finding{path: "/", folder: true, at: time.Now()}
	} else if f, known := k.found[path]; known {
		return f
	}
	slash := strings.LastIndexByte(path, '/')
	parent := k.find(w, path[:slash], links)
	if parent.err == nil && !parent.folder {
		parent.err = syscall.ENOTDIR
	}
	if parent.err != nil {
		return parent
	}
	var f finding
	if direct := filepath.Join(parent.path, path[slash+1:]); direct != path {
		f = k.find(w, direct, links)
	} else if f = k.ask(w, path, parent.device); f.target != "" && links == mostLinks {
		f.err = syscall.ELOOP
	} else if filepath.IsAbs(f.target) {
		f = k.find(w, f.target, links+1)
	} else if f.target != "" {
		f = k.find(w, parent.path+"/"+f.target, links+1)
	}
	if !errors.Is(f.err, errLeft) {
		k.found[path] = f
	}
	return f
}

// ask makes the call, unless that would only add a thread to those that wait.
func (k *walker) ask(w *watch, path string, device uint64) finding {
	onDevice := 0
	for _, other := range k.files.walkers {
		if other.call.path != "" && other.call.device == device {
			onDevice++
		}
		if other.call.path == path || onDevice == callsPerDevice {
			if other.waiting = append(other.waiting, w); other.call.lasted(k.files.limit) {
				other.giveUp()
			}
			return finding{err: errLeft}
		}
	}
	k.call, k.waiting = call{path, device, time.Now()}, append(k.waiting, w)
	k.mu.Unlock()
	f := k.files.look(path)
	k.mu.Lock()
	if k.call.lasted(k.files.limit) { // the answer may be as old, and so is all that was found before it
		k.giveUp()
		clear(k.found)
		f = finding{err: errLeft}
	} else {
		k.queue = append(k.queue, k.waiting[1:]...)
	}
	k.call, k.waiting = call{}, k.waiting[:0]
	return f
}

// giveUp returns those that wait for the call to the rounds, in trouble.
func (k *walker) giveUp() {
	for _, w := range k.waiting {
		k.finish(w, finding{path: k.call.path, at: time.Now(), err: errors.New("its file system does not answer")})
	}
	k.waiting = k.waiting[:0]
}
