package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"sluice/internal/interface/tcp"
	"sluice/internal/interface/worker"
)

const takeOverAdvice = "`sluice daemon --take-over` here moves the runs to this host, once nothing of theirs is running there"

// TakeOver is Acquire for a state that another host may keep. It is refused while that
// host may have an engine or jobs, unless the user knows that the host is gone.
func (h Home) TakeOver(hostIsGone bool) (*Lease, error) {
	return h.acquire(func(l *Lease, other string, locked bool) error {
		if !locked || h.answersAcross(other) {
			return fmt.Errorf("the engine on %s is still running on %s; run `sluice stop` first", other, h.Dir)
		}
		if !hostIsGone {
			if err := l.checkAtRest(other); err != nil {
				return err
			}
		}
		return l.succeed()
	})
}

// awaitDoor asks an engine on the home's own host, which has no port yet, to open one.
func (h Home) awaitDoor() {
	if !Exists(h.doorFile()) && !Exists(h.sharedMark()) && h.markShared() == nil {
		const openingTime = time.Second
		time.Sleep(openingTime)
	}
}

func (h Home) answersAcross(host string) bool {
	h.awaitDoor()
	ctx, cancel := context.WithTimeout(context.Background(), tcp.ConnectLimit)
	defer cancel()
	crossing, err := h.DialAcross(ctx, host)
	if err == nil {
		crossing.Close()
	}
	return err == nil
}

// checkAtRest goes by what the other host has left in the home, as neither its locks
// nor its port need show from here.
func (l *Lease) checkAtRest(other string) error {
	ifGone := "Only if " + other + " is down or has been restarted, add --host-is-gone: the jobs that it was running then start again here"
	refreshAllIn(l.home.Dir)
	jobs, err := worker.InFlight(l.home.Dir, l.host)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s may still be running jobs, and its journal cannot be read: %w\n%s", other, err, ifGone)
	case len(jobs) > 0:
		return fmt.Errorf("%s may still be running %s\nLet them end, or cancel them on %[1]s and run `sluice stop`, and try again\n%[3]s",
			other, someOf(jobs), ifGone)
	case Exists(l.home.doorFile()):
		return fmt.Errorf("the engine on %s was not stopped and does not answer, so it may be running behind a firewall\n"+
			"Run `sluice status` and `sluice stop` on %[1]s, and try again\n%s", other, ifGone)
	}
	return nil
}

func someOf(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
