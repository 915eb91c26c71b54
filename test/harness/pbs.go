package harness

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"sluice/test/pbs"
)

var realPBS = sync.OnceValue(func() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	// Slurm's imitation of qstat has no -B.
	return exec.CommandContext(ctx, "qstat", "-B", "-f").Run() == nil
})

// RealPBS reports whether the PATH leads to a PBS that answers.
func RealPBS() bool { return realPBS() }

// NeedRealPBS skips a test that the real PBS would not take jobs from.
func NeedRealPBS(t testing.TB) {
	t.Helper()
	if os.Getuid() == 0 {
		Need(t, errors.New("PBS takes no jobs from root"))
	}
}

var buildPBSClient = sync.OnceValues(func() (string, error) { return compile(pbs.ClientPackage) })

// StandIn starts a stand-in for PBS that ends with the test.
func StandIn(t testing.TB, config pbs.Config) *pbs.Server {
	t.Helper()
	client, err := buildPBSClient()
	if err != nil {
		t.Fatal(err)
	}
	dir, err := os.MkdirTemp(scratch, "pbs")
	if err != nil {
		t.Fatal(err)
	}
	server, err := pbs.Start(dir, client, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}
