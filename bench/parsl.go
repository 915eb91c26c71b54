package main

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

//go:embed parsl_jobs.py
var parslJobs string

var python = flag.String("python", "python3", "a Python that has Parsl")

var noParsl = sync.OnceValue(func() error {
	if exec.Command(*python, "-c", "import parsl").Run() != nil {
		return fmt.Errorf("%s has no Parsl; name another with -python", *python)
	}
	return nil
})

// parsl runs a "chain" or a "fan", which Sluice must do in half the time.
func parsl(shape string, size int) contender {
	return contender{name: "Parsl", goal: 0.5, missing: noParsl(), run: onCluster(func(f folder) (time.Duration, error) {
		if err := f.write("jobs.py", parslJobs); err != nil {
			return 0, err
		}
		path, _ := exec.LookPath(*python)
		path, _ = filepath.Abs(path)
		// Parsl starts programs that are installed beside its Python.
		f.env = append(f.env, "PATH="+os.Getenv("PATH")+":"+filepath.Dir(path))
		return f.time(path, "jobs.py", shape, fmt.Sprint(size))
	})}
}
