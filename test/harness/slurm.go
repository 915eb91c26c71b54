package harness

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"sluice/test/cluster"
)

// Slurm otherwise starts batch jobs only every three seconds.
var brisk = []string{"SchedulerParameters=batch_sched_delay=0,sched_interval=1", "KillWait=5"}

// Need skips a test that this host cannot run. With SLUICE_TEST_REQUIRE set, as
// in CI, it fails the test instead.
func Need(t testing.TB, missing error) {
	t.Helper()
	if missing != nil && os.Getenv("SLUICE_TEST_REQUIRE") != "" {
		t.Fatal("this test may not be skipped: ", missing)
	} else if missing != nil {
		t.Skip(missing)
	}
}

var shared struct {
	sync.Once
	cluster *cluster.Cluster
	err     error
}

// Slurm returns the cluster that a package's tests share.
func Slurm(t testing.TB) *cluster.Cluster {
	t.Helper()
	Need(t, cluster.Unavailable())
	shared.Do(func() { shared.cluster, shared.err = cluster.Start(filepath.Join(scratch, "slurm"), brisk...) })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.cluster
}

func stopSharedCluster() {
	if shared.cluster != nil {
		shared.cluster.Stop()
	}
}

// OwnSlurm starts a cluster for a test that configures or disturbs it.
func OwnSlurm(t testing.TB, extra ...string) *cluster.Cluster {
	t.Helper()
	Need(t, cluster.Unavailable())
	return own(t, cluster.Start, extra)
}

// AccountedSlurm is OwnSlurm with an accounting database. Commands reach it only under its Prefix.
func AccountedSlurm(t testing.TB, extra ...string) *cluster.Cluster {
	t.Helper()
	Need(t, cluster.AccountingUnavailable())
	return own(t, cluster.StartAccounted, extra)
}

// SiblingSlurm starts a second cluster, named far, on the database of an AccountedSlurm.
func SiblingSlurm(t testing.TB, of *cluster.Cluster) *cluster.Cluster {
	t.Helper()
	return own(t, of.StartSibling, nil)
}

func own(t testing.TB, start func(dir string, extra ...string) (*cluster.Cluster, error), extra []string) *cluster.Cluster {
	t.Helper()
	dir, err := os.MkdirTemp(scratch, "slurm") // short enough for munge's socket
	if err != nil {
		t.Fatal(err)
	}
	c, err := start(dir, append(extra, brisk...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	return c
}
