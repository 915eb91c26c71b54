package home

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

// stateLink leads to the parent of the last engine's State, unless that was Dir. With
// the State itself, a copy of the home would lead to the original's engine.
func (h Home) stateLink() string { return filepath.Join(h.Dir, "state.parent") }

func (h Home) noteState() {
	if _ = os.Remove(h.stateLink()); h.State != h.Dir {
		_ = os.Symlink(filepath.Dir(h.State), h.stateLink()) // it matters only if state_dir changes
	}
}

func (h Home) asLastRun() Home {
	h.State = h.Dir
	if parent, err := os.Readlink(h.stateLink()); err == nil {
		h.State = h.stateIn(parent)
	}
	return h
}

// A Detour is a connection to an engine that started before state_dir changed.
type Detour struct {
	net.Conn
	// Notice tells the user so.
	Notice string
}

// DialUnmoved gives nil unless such an engine answers.
func (h Home) DialUnmoved(ctx context.Context) *Detour {
	last := h.asLastRun()
	if last.State == h.State {
		return nil
	}
	conn, err := last.Dial(ctx)
	if err != nil {
		return nil
	}
	_, r := h.readConfig()
	return &Detour{conn, fmt.Sprintf("%s: state_dir has changed, and the running engine still uses %s; after `sluice stop`, the next command moves the state",
		r.Place("state_dir"), last.State)}
}

// hostLink names the host whose database is level with the mirror. The owner's link goes when its engine does.
func (h Home) hostLink() string { return filepath.Join(h.Dir, "state.host") }

// NoteHost records that this host has opened the mirror.
func (h Home) NoteHost() {
	host, _ := os.Hostname()
	_, _ = os.Remove(h.hostLink()), os.Symlink(host, h.hostLink()) // it matters only to advice
}

// LastHost names the host that opened the mirror last, unless that is none or this one.
func (h Home) LastHost() string {
	last, _ := os.Readlink(h.hostLink())
	if host, _ := os.Hostname(); last != host {
		return last
	}
	return ""
}
