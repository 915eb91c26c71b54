package daemon

import (
	"os"
	"runtime/debug"

	"sluice/internal/control/home"
	"sluice/internal/presentation/managed"
)

// keepLog has messages reach the home's log, whoever started the engine.
func keepLog(h home.Home) {
	file, err := os.OpenFile(h.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		managed.Log(nil)
		return
	}
	own, _ := file.Stat()
	if stderr, _ := os.Stderr.Stat(); os.SameFile(own, stderr) {
		file.Close()
		return
	}
	managed.Log(file)
	_ = debug.SetCrashOutput(file, debug.CrashOptions{})
}
