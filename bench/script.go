package main

import (
	"fmt"
	"time"
)

func scriptBenchmarks() []benchmark {
	const width = 100_000
	validate := func(name, file, text string) contender {
		return contender{name: name, goal: 3, run: func(f folder) (time.Duration, error) {
			if err := f.write(file, text); err != nil {
				return 0, err
			}
			return f.time(*program, "validate", file)
		}}
	}
	return []benchmark{{
		name: "script of 100,000", rounds: 15, sluice: validate("sluice", "fan.star", fanScript(width)),
		baselines: []contender{validate("XML foreach", "fan.xml", fanWorkflow(width))},
	}}
}

// fanScript makes the workflow that fanWorkflow does, with a call for each job.
func fanScript(width int) string {
	return fmt.Sprintf(`first = task("first", "touch out/first")
for i in range(1, %d + 1):
    task("middle-%%d" %% i, "touch out/$i", after=first, env={"i": i})
task("last", "touch out/last", after="middle-*")
`, width)
}
