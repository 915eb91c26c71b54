package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// cgroupTable names a cgroup below this process's own in each hierarchy that a
// machine needs. A line has the hierarchy's mount point, then the cgroup's folder.
func cgroupTable(name string) (string, error) {
	self, err := procfs.Self()
	if err != nil {
		return "", err
	}
	groups, err := self.Cgroups()
	if err != nil {
		return "", err
	}
	var table strings.Builder
	for _, group := range groups {
		for _, place := range mountPoints(group.Controllers) {
			own := filepath.Join(place, group.Path)
			if _, err := os.Stat(filepath.Join(own, "cgroup.procs")); err == nil {
				fmt.Fprintln(&table, place, filepath.Join(own, name))
			}
		}
	}
	if table.Len() == 0 {
		return "", fmt.Errorf("this process's cgroups are not under %s", cgroupRoot)
	}
	return table.String(), nil
}

const cgroupRoot = "/sys/fs/cgroup"

// mountPoints says where a hierarchy may be mounted, if a machine needs it.
func mountPoints(controllers []string) []string {
	if len(controllers) == 0 {
		return []string{cgroupRoot, cgroupRoot + "/unified"}
	}
	if slices.Contains([]string{"name=systemd", "memory", "pids"}, controllers[0]) {
		return []string{filepath.Join(cgroupRoot, strings.TrimPrefix(controllers[0], "name="))}
	}
	return nil
}
