package engine

import (
	"fmt"
	"os"

	"sluice/internal/control/home"
	"sluice/internal/workflow"
)

// hostWithDisk names this host if a directory is on its own disk.
func hostWithDisk(dir string) string {
	if !home.OnLocalDisk(dir) {
		return ""
	}
	host, _ := os.Hostname() // the lease has checked it
	return host
}

// checkHost refuses a run whose directory stayed behind when the state moved to this
// host, where the same path is another directory or none.
func checkHost(record workflow.Run) error {
	if record.Host == "" {
		return nil
	}
	if here := hostWithDisk(record.Dir); here == "" || here == record.Host || home.Exists(record.Folder) {
		return nil
	}
	return refuse(fmt.Sprintf("the run's directory %s is on a disk of %s, and the engine is now on another host", record.Dir, record.Host),
		fmt.Sprintf("once no run is under way, run `sluice stop`, and then this command on %s", record.Host))
}
