package supervisor

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"sluice/internal/control/tether"
	"sluice/internal/interface/socket"
)

const (
	// patience is how long an engine may take over a message.
	patience      = 5 * time.Second
	maxReplyBytes = 8 << 20
)

// A link is the supervisor's end of an engine's tether.
type link struct {
	conn    *net.UnixConn
	version string
	api     *grpc.ClientConn
	ready   bool // guarded by its user's lock
	writing sync.Mutex
}

func newLink(conn *net.UnixConn, version string) (l *link, err error) {
	l = &link{conn: conn, version: Clip(version)}
	l.api, err = grpc.NewClient("passthrough:///engine", grpc.WithContextDialer(l.dial), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)), grpc.WithMaxHeaderListSize(64<<10), grpc.WithIdleTimeout(time.Minute))
	return l, err
}

// dial makes a connection whose other end the engine can see to be root's.
func (l *link) dial(context.Context, string) (net.Conn, error) {
	ours, theirs, err := socket.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if err := l.pass(theirs); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return ours, nil
}

func (l *link) pass(conn *net.UnixConn) error {
	return l.write(func() error { return socket.Send(l.conn, conn) })
}

// write cuts off an engine that does not read, so that nothing piles up for it.
func (l *link) write(message func() error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	err := cmp.Or(l.conn.SetWriteDeadline(time.Now().Add(patience)), message())
	if err != nil {
		l.conn.Close()
	}
	return err
}

// sendTerms cuts off an engine that does not listen, which then hears when it is back.
func (u *user) sendTerms() {
	l := u.engine()
	if l == nil {
		return
	}
	who, _ := u.standing()
	u.update(func() {
		if u.link == l && who.barred == "" {
			if err := enrol(u.uid); err != nil {
				slog.Error("an engine will not come back after a reboot", "user", who.Name, "error", err)
			}
		}
		if u.recheck != nil {
			u.recheck.Stop()
		}
		if who.inDoubt {
			u.recheck = time.AfterFunc(trusted, u.sendTerms)
		}
	})
	// The terms are worked out under the link's lock, so that the newest are the last to be sent.
	_ = l.write(func() error { return json.NewEncoder(l.conn).Encode(u.supervisor.termsFor(who)) })
}

// tie follows one engine from its first report to its end.
func (u *user) tie(conn *net.UnixConn) {
	defer conn.Close()
	lines := bufio.NewScanner(conn) // whose lines are bounded
	next := func() (report tether.Report) {
		if lines.Scan() && json.Unmarshal(lines.Bytes(), &report) != nil {
			return tether.Report{}
		}
		return report
	}
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	report := next()
	_ = conn.SetReadDeadline(time.Time{})
	if report.Stage != tether.Starting {
		if report.Failure != "" {
			u.part(nil, report)
		}
		return
	}
	l, err := newLink(conn, report.Version)
	if err == nil {
		defer l.api.Close()
		err = u.adopt(l)
	}
	if err != nil {
		slog.Error("an engine could not be adopted", "uid", u.uid, "error", err)
	} else if report = next(); report.Stage == tether.Ready {
		slog.Info("an engine is ready", "user", u.name(), "version", l.version)
		u.update(func() { l.ready, u.failure, u.failedAt = true, nil, time.Time{} })
		if err := u.confine(); err != nil { // the settings may have changed while no supervisor ran
			slog.Error("an engine's limits are not in force", "user", u.name(), "error", err)
		}
		report = next()
	}
	u.part(l, report)
}

// adopt prefers the newer of two engines, as only one can hold the user's lease.
func (u *user) adopt(l *link) error {
	who, err := u.standing()
	if err != nil && who.Name == "" {
		return err
	}
	u.update(func() {
		if u.link != nil {
			u.link.conn.Close()
		}
		u.link, u.stopped, u.tiedAt = l, false, time.Now()
	})
	u.sendTerms()
	return nil
}

// part acts on the last report of an engine, whose link is nil if it was never tied.
func (u *user) part(l *link, last tether.Report) {
	var failure error
	words := strings.ToValidUTF8(last.Failure[:min(len(last.Failure), tether.MaxFailure)], "")
	switch last.Stage {
	case tether.Done, tether.Stopped, tether.Outdated:
	case tether.Failed:
		failure = errors.New(words)
	case tether.Elsewhere:
		failure = ElsewhereError(words)
	default:
		failure = errDied
	}
	current := false
	u.update(func() {
		if current = u.link == l; !current {
			return
		}
		if l != nil && time.Since(u.tiedAt) > startLimit {
			u.retry = 0
		}
		u.link, u.stopped, u.failure = nil, last.Stage == tether.Stopped, failure
		if failure != nil && (!errors.Is(failure, errDied) || l == nil || !l.ready) { // one that had been serving is replaced at once
			u.failedAt = time.Now()
		}
		if last.Stage == tether.Done || last.Stage == tether.Elsewhere {
			if err := strikeOff(u.uid); err != nil {
				slog.Error("a user stays on the roster", "uid", u.uid, "error", err)
			}
		}
	})
	if current && u.supervisor.ctx.Err() == nil {
		slog.Info("an engine has ended", "user", u.name(), "how", cmp.Or(Clip(string(last.Stage)), "died"))
		u.keepUp()
	}
}

// An ElsewhereError is an engine's word that another host has the user's state.
type ElsewhereError string

func (e ElsewhereError) Error() string { return string(e) }

var errDied = errors.New("it died, or stopped answering; its log may say why")

// Clip makes one bounded line of a user's text.
func Clip(text string) string {
	const most = 300
	return strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), most)], ""), "\n", " ")
}
