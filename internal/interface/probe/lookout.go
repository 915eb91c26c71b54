package probe

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"sluice/internal/workflow"
)

// Command is the argument that makes this program call Serve.
const Command = "look-at-files"

const lookoutRetry = 2 * time.Second

// A lookout is the child process that looks at files. Some hung calls cannot be killed,
// and a process with one never ends nor gives up its locks, so the engine makes none.
type lookout struct {
	// A file's number is its key in the child, and is not used again.
	watches map[workflow.ConditionIndex]*watch
	last    workflow.ConditionIndex
	orders  []order
	wake    chan struct{}
	running bool
}

type order struct {
	Number    workflow.ConditionIndex
	Dir       string
	Condition *workflow.Condition // nil: stop
}

// Serve is the lookout's side. It returns when its orders end, as they do with the engine.
func Serve(in io.Reader, out io.Writer) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	news := make(chan struct{}, 1)
	p := newProber(ctx, func() { signal(news) })
	go func() {
		for replies := gob.NewEncoder(out); ; {
			if <-news; replies.Encode(p.Take()) != nil {
				return
			}
		}
	}()
	for decoder := gob.NewDecoder(in); ; {
		var orders []order
		if decoder.Decode(&orders) != nil {
			return
		}
		for _, o := range orders {
			if key := (workflow.ProbeKey{Condition: o.Number}); o.Condition == nil {
				p.Stop(key)
			} else {
				p.Start(workflow.Probe{Key: key, Condition: o.Condition, Dir: o.Dir})
			}
		}
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (l *lookout) send(o order) { l.orders = append(l.orders, o); signal(l.wake) }

func (p *Prober) delegate(w *watch) {
	l := p.lookout
	l.last++
	number := l.last
	l.watches[number] = w
	l.send(order{number, w.Dir, w.Condition})
	w.cancel = func() { delete(l.watches, number); l.send(order{Number: number}) }
	if !l.running {
		l.running = true
		go p.keepLookout()
	}
}

// keepLookout replaces a child that dies, for as long as there are files to look at.
func (p *Prober) keepLookout() {
	for l, more := p.lookout, true; more; {
		err := p.runLookout()
		p.mu.Lock()
		for _, w := range l.watches {
			p.report(w, workflow.Sighting{At: workflow.At(time.Now()), Trouble: fmt.Sprint("the process that looks at files has failed: ", err)})
		}
		p.mu.Unlock()
		time.Sleep(lookoutRetry)
		p.mu.Lock()
		l.orders = nil
		for number, w := range l.watches {
			l.send(order{number, w.Dir, w.Condition})
		}
		more = len(l.watches) > 0 && p.ctx.Err() == nil
		l.running = more
		p.mu.Unlock()
	}
}

func (p *Prober) runLookout() error {
	ctx, cancel := context.WithCancel(p.ctx)
	cmd := exec.CommandContext(ctx, "/proc/self/exe", Command)
	cmd.Args[0], cmd.Dir, cmd.Env, cmd.SysProcAttr = "sluice", "/", []string{}, &syscall.SysProcAttr{Setsid: true}
	defer cancel()
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	defer func() { go cmd.Wait() }() //nolint:errcheck // it may never end
	go p.sendOrders(ctx, gob.NewEncoder(in))
	for replies := gob.NewDecoder(out); ; {
		var sightings []workflow.Sighting
		if err := replies.Decode(&sightings); err != nil {
			return err
		}
		p.mu.Lock()
		for _, s := range sightings {
			if w := p.lookout.watches[s.Key.Condition]; w != nil {
				p.report(w, s)
			}
		}
		p.mu.Unlock()
	}
}

func (p *Prober) sendOrders(ctx context.Context, to *gob.Encoder) {
	for l := p.lookout; ; {
		select {
		case <-l.wake:
		case <-ctx.Done():
			return
		}
		p.mu.Lock()
		orders := l.orders
		l.orders = nil
		p.mu.Unlock()
		if to.Encode(orders) != nil {
			return
		}
	}
}
