package system_test

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sluice/test/harness"
)

func TestASubworkflowStaysWithinItsJob(t *testing.T) {
	for ending, c := range map[string]struct{ last, state string }{
		"success": {"true", "succeeded"}, "failure": {"false", "failed"}, "cancel": {"exec sleep 600", "cancelled"},
	} {
		t.Run(ending, func(t *testing.T) {
			u := localUser(t)
			u.Write("outer.dax", `<adag><dax id="sub" file="inner.dax"/></adag>`)
			u.Write("inner.dax", `<adag><job id="a" name="./step"/></adag>`)
			u.Write("step", "#!/bin/sh\necho $$ $SLUICE_HOME >began\n"+c.last)
			run, _, _ := strings.Cut(u.Exits(0, "submit", "outer.dax", "--site", "local", "--cores", "1"), "\n")
			began := strings.Fields(u.AwaitFile("began"))
			if ending == "cancel" {
				u.Exits(0, "cancel", run)
			}
			u.Try("wait", run)
			if jobs := u.Jobs(run); len(jobs) != 1 || jobs["sub"].State != c.state {
				t.Errorf("the jobs are %+v", jobs)
			}
			if _, err := os.Stat(began[1]); !os.IsNotExist(err) {
				t.Errorf("the private engine's folder %s is left: %v", began[1], err)
			}
			pid, _ := strconv.Atoi(began[0])
			harness.Eventually(t, "the inner job ended", func() bool { return syscall.Kill(pid, 0) != nil })
		})
	}
}
