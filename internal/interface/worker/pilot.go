package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"sluice/internal/interface/certs"
	"sluice/internal/interface/tcp"
	"sluice/internal/workflow"
)

const (
	// firstPatience is how long a pilot tries to reach an engine that it never has;
	// patience, how long it stays without work for one that may be restarting.
	firstPatience, patience = 10 * time.Second, 30 * time.Second
	// pingAfter, twice over, is how long it takes to notice a dead connection.
	pingAfter = 10 * time.Second
)

// ErrUnreachable means that a pilot's worker never got through to the engine.
var ErrUnreachable = errors.New("cannot reach the engine")

// A Post is one node of a pilot.
type Post struct {
	Folder        string // of the run of pilots
	Element, Node int32
	Until         time.Time // when its jobs must be gone
}

func postDir(folder string, element, node int32) string {
	return filepath.Join(folder, fmt.Sprintf("worker-%d-%d", element, node))
}

// nodeName is the one that direct jobs report. Only Slurm has names of its own for hosts.
func nodeName() string {
	host, _ := os.Hostname()
	return cmp.Or(os.Getenv("SLURMD_NODENAME"), host)
}

// RunPilot is like Run, for a worker inside an allocation. It also leaves when
// the engine says so, or its time is up.
func RunPilot(ctx context.Context, post Post) error {
	bundle, err := os.ReadFile(certificateFile(post.Folder))
	if err != nil {
		return err
	}
	config, err := certs.Client(bundle)
	if err != nil {
		return err
	}
	dir := postDir(post.Folder, post.Element, post.Node)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	w, err := newWorker(dir, post)
	if err != nil {
		return err
	}
	w.host = nodeName()
	ctx, cancel := context.WithDeadline(ctx, post.Until)
	defer cancel()
	var failures error
	var addresses []string
	attached, err := w.live(ctx, route{
		firstPatience: firstPatience, patience: patience,
		options: []grpc.DialOption{
			grpc.WithTransportCredentials(credentials.NewTLS(config)),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingAfter}),
		},
		dial: func() (conn net.Conn, err error) {
			if listed, err := os.ReadFile(addressFile(post.Folder)); err == nil {
				addresses = strings.Fields(string(listed))
			}
			conn, failures = tcp.DialAny(context.Background(), addresses, (&net.Dialer{Timeout: tcp.ConnectLimit}).DialContext)
			return conn, failures
		},
	})
	if !attached && err == nil && ctx.Err() == nil {
		return errors.Join(ErrUnreachable, failures)
	}
	return err
}

// ReadJournal returns what the worker of a pilot that is over has left. An attempt
// without an outcome may or may not have started.
func ReadJournal(folder string, id workflow.WorkerID) ([]workflow.Report, error) {
	return ReadJournalIn(postDir(folder, int32(id.Element), id.Node))
}

// ReadJournalIn is ReadJournal for the worker that has a folder to itself.
func ReadJournalIn(dir string) ([]workflow.Report, error) {
	entries, err := entriesIn(dir)
	return each(entries, func(e *heldEntry) workflow.Report { return reportFromWire(e.Report) }), err
}

// InFlight names the jobs that the worker of dir may be running on a host other than this one.
func InFlight(dir, here string) (jobs []string, err error) {
	entries, err := entriesIn(dir)
	for _, e := range entries {
		if e.Report.Cause == 0 && e.Report.Host != here {
			jobs = append(jobs, "job "+e.Job+" of run "+e.Report.Key.Run)
		}
	}
	return jobs, err
}

func entriesIn(dir string) ([]*heldEntry, error) {
	path := journalFile(dir)
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	j, err := openJournal(path, "another boot")
	if err != nil {
		return nil, err
	}
	return j.entries(), nil
}
