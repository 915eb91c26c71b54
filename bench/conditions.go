package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/prometheus/procfs"
)

const (
	waitingJobs = 10_000
	// The files of so many arrive, one by one, over several of the engine's rounds.
	arrivals, arrivalGap = 40, 370 * time.Millisecond
	quietSpell           = 30 * time.Second
)

var (
	waitingCost   = limit{name: "engine's % of a core", bound: 2}
	slowestNotice = limit{name: "longest from file to job, s", bound: 10}
)

func conditionBenchmarks() []benchmark {
	const length = 1000
	byAfter := onTwoCores(chainWorkflow(length))
	byAfter.name, byAfter.goal = "by after", 1.05
	byCondition := regexp.MustCompile(` after="(\d+)">`).ReplaceAllString(chainWorkflow(length), `><when><succeeded jobs="$1"/></when>`)
	return []benchmark{
		{name: "chain of 1,000 by conditions", rounds: 7, files: length, sluice: onTwoCores(byCondition), baselines: []contender{byAfter}},
		{
			name: "10,000 jobs wait on files", rounds: 1, files: arrivals, sluice: contender{name: "sluice", run: waitOnFiles},
			baselines: []contender{{name: "time allowed", goal: 1, computed: 10 * time.Second}}, limits: []limit{waitingCost, slowestNotice},
		},
	}
}

// waitOnFiles gives the median time from a file's arrival to its job's output.
func waitOnFiles(f folder) (time.Duration, error) {
	err := errors.Join(os.Mkdir(filepath.Join(f.path, "in"), 0o755), f.write("wait.xml", fmt.Sprintf(`<workflow name="wait"><foreach var="i" range="1..%d">
  <job id="j${i}"><when><file path="in/${i}"/></when><command>touch out/$i</command></job>
</foreach></workflow>`, waitingJobs)))
	if err == nil {
		_, err = f.time(*program, "submit", "wait.xml", "--site", "local")
	}
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.command(*program, "cancel", "wait").Run() }()
	time.Sleep(2 * time.Second) // for the engine to finish with the submission
	before, err := f.engineSeconds()
	time.Sleep(quietSpell)
	after, errAfter := f.engineSeconds()
	if err = errors.Join(err, errAfter); err != nil {
		return 0, err
	}
	f.figures[waitingCost] = 100 * (after - before) / quietSpell.Seconds()

	arrived := map[string]time.Time{}
	for i := 1; i <= arrivals; i++ {
		name := fmt.Sprint(i * waitingJobs / arrivals)
		arrived[name], err = time.Now(), errors.Join(err, f.write("in/"+name, ""))
		time.Sleep(arrivalGap)
	}
	for began := time.Now(); f.outputs() < arrivals && time.Since(began) < time.Minute; {
		time.Sleep(100 * time.Millisecond)
	}
	var delays []time.Duration
	for name, at := range arrived {
		output, errStat := os.Stat(filepath.Join(f.path, "out", name))
		if errStat != nil {
			return 0, errors.Join(err, errStat)
		}
		delay := output.ModTime().Sub(at)
		delays, f.figures[slowestNotice] = append(delays, delay), max(f.figures[slowestNotice], delay.Seconds())
	}
	return time.Duration(median(delays) * float64(time.Second)), err
}

// engineSeconds is the CPU time that the engine has used, with the child that looks at files.
func (f folder) engineSeconds() (float64, error) {
	var version struct{ Engine struct{ PID int } }
	out, err := f.command(*program, "version", "--json").Output()
	if err = errors.Join(err, json.Unmarshal(out, &version)); err != nil {
		return 0, err
	}
	processes, err := procfs.AllProcs()
	seconds := 0.0
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && (stat.PID == version.Engine.PID || stat.PPID == version.Engine.PID) {
			seconds += stat.CPUTime()
		}
	}
	return seconds, err
}
