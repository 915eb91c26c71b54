package system_test

import (
	"strconv"
	"strings"
	"testing"
)

// Sites limit address space, of which Starlark would reserve 4 GiB in every process.
func TestLittleAddressSpaceIsEnough(t *testing.T) {
	u := localUser(t)
	u.Exits(0, "status")
	largest := u.Shell(`awk '/^Size:/ { size = $2 } /^VmFlags:/ && / rd / && !/ wr / && size > most { most = size } END { print most }' "/proc/$1/smaps"`, strconv.Itoa(u.Engine().PID))
	if kib, err := strconv.Atoi(largest); err != nil || kib > 1<<20 {
		t.Errorf("the engine's largest read-only mapping has %s KiB", largest)
	}
	contains(t, u.Shell(`grep 'address space' "/proc/$1/limits"`, strconv.Itoa(u.Engine().PID)), u.Shell(`grep 'address space' /proc/self/limits`))
	if r := u.Try("version"); r.Stderr != "" || !strings.HasPrefix(r.Stdout, "sluice ") {
		t.Errorf("version printed %+v", r)
	}
}
