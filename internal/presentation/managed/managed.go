// Package managed is what a long-lived process owes to systemd. Without one, it is harmless.
package managed

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sys/unix"
)

// Notify tells systemd how the process stands, in the words of sd_notify(3).
func Notify(state string) { _, _ = daemon.SdNotify(false, state) }

// Ready says that the process serves.
func Ready() { Notify(daemon.SdNotifyReady) }

// Watchdog tells systemd that all is well for as long as probe keeps returning.
func Watchdog(ctx context.Context, probe func()) {
	limit, _ := daemon.SdWatchdogEnabled(false)
	for ticks := time.Tick(limit / 3); ; { // nil without a limit
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			probe()
			Notify(daemon.SdNotifyWatchdog)
		}
	}
}

// DieWithParent is for a process whose parent is the one that systemd watches. The
// wish lasts as long as the thread that made it, which the caller therefore keeps.
func DieWithParent() {
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0) // fails only on a bad signal
}

// OnHangup calls reload at each SIGHUP until ctx ends. The signal never kills the process again.
func OnHangup(ctx context.Context, reload func() error) {
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-hangups:
				if err := reload(); err != nil {
					slog.Error("the settings were not reloaded", "error", err)
				}
			}
		}
	}()
}

var hangups = make(chan os.Signal, 1)
