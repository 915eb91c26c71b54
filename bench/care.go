package main

import (
	"os"
	"path/filepath"
	"time"
)

// largeBackup is of one ended run, whose jobs are run only once for all rounds.
var largeBackup []byte

func careBenchmarks() []benchmark {
	row := func(verb string, goal float64, steps ...[]string) benchmark {
		return benchmark{
			name: verb + " of 100,000 jobs", rounds: 5,
			sluice:    contender{name: "sluice", run: withLargeRun(steps...)},
			baselines: []contender{{name: "synced copy", goal: goal, run: withLargeRun(restoreLarge(), []string{"dd", "if=engine/state.db", "of=copy", "bs=1M", "conv=fsync"})}},
		}
	}
	return []benchmark{
		row("backup", 10, restoreLarge(), []string{*program, "backup", "copy"}),
		row("restore", 30, restoreLarge()),
		row("rm", 30, restoreLarge(), []string{*program, "rm", "large"}),
	}
}

func restoreLarge() []string { return []string{*program, "restore", "large.backup"} }

// withLargeRun times the last of some commands, on a running engine.
func withLargeRun(steps ...[]string) func(folder) (time.Duration, error) {
	return func(f folder) (took time.Duration, err error) {
		if largeBackup == nil {
			if largeBackup, err = makeLargeBackup(); err != nil {
				return 0, err
			}
		}
		if err := f.write("large.backup", string(largeBackup)); err != nil {
			return 0, err
		}
		for _, step := range append([][]string{{*program, "status"}}, steps...) {
			if took, err = f.time(step...); err != nil {
				return 0, err
			}
		}
		return took, nil
	}
}

func makeLargeBackup() ([]byte, error) {
	f, err := newFolder(0)
	if err != nil {
		return nil, err
	}
	defer f.remove()
	const large = `<workflow name="large"><foreach var="i" range="1..100000"><job id="j${i}"><command>true</command></job></foreach></workflow>`
	if _, err := f.sluice(large, "--site", "local"); err != nil {
		return nil, err
	}
	if _, err := f.time(*program, "backup", "large.backup"); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(f.path, "large.backup"))
}
