package main

import (
	"fmt"
	"time"
)

// scriptBenchmarks read fanWorkflow's jobs from scripts.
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
	fan := func(name, middle string) benchmark {
		script := fmt.Sprintf(`first = task("first", "touch out/first")
numbers = range(1, %d + 1)
%s
task("last", "touch out/last", after="middle-*")
`, width, middle)
		return benchmark{
			name: name, rounds: 15, sluice: validate("sluice", "fan.star", script),
			baselines: []contender{validate("XML foreach", "fan.xml", fanWorkflow(width))},
		}
	}
	return []benchmark{
		fan("script, sweep of 100,000", `sweep("middle", "touch out/$i", {"i": numbers}, after=first)`),
		fan("script, 100,000 calls of task", `for i in numbers: task("middle-%d" % i, "touch out/$i", after=first, env={"i": i})`),
	}
}
