package main

import (
	"fmt"
	"os/exec"
	"strings"
	"time"
)

func localBenchmarks() []benchmark {
	const width, length = 10_000, 1000
	_, noMakeflow := exec.LookPath("makeflow")
	script := func(text string) func(folder) (time.Duration, error) {
		return func(f folder) (time.Duration, error) { return f.time("bash", "-e", "-c", text) }
	}
	return []benchmark{{
		name: "local chain of 1,000", rounds: 7, files: length, sluice: onTwoCores(chainWorkflow(length)),
		baselines: []contender{
			{name: "shell loop", goal: 1.5, run: script(fmt.Sprintf(`for i in {1..%d}; do %s "touch out/$i"; done`, length, shell))},
		},
	}, {
		name: "local fan of 10,000", rounds: 3, files: width + 2, sluice: onTwoCores(fanWorkflow(width)),
		baselines: []contender{
			{name: "xargs -P2", goal: 1.25, run: script(fmt.Sprintf(
				`%[1]s 'touch out/first'; seq %[2]d | xargs -P2 -I{} %[1]s 'touch out/{}'; %[1]s 'touch out/last'`, shell, width))},
			{name: "Makeflow", goal: 1.0 / 3, missing: noMakeflow, run: func(f folder) (time.Duration, error) { return makeflowFan(f, width) }},
		},
	}}
}

func onTwoCores(workflow string) contender {
	return contender{name: "sluice", run: func(f folder) (time.Duration, error) {
		return f.sluice(workflow, "--site", "local", "--cores", "2")
	}}
}

func makeflowFan(f folder, width int) (time.Duration, error) {
	var rules, middle strings.Builder
	rules.WriteString("out/first:\n\ttouch out/first\n\n")
	for i := 1; i <= width; i++ {
		fmt.Fprintf(&rules, "out/%d: out/first\n\ttouch out/%[1]d\n\n", i)
		fmt.Fprintf(&middle, " out/%d", i)
	}
	fmt.Fprintf(&rules, "out/last:%s\n\ttouch out/last\n", &middle)
	if err := f.write("bench.mf", rules.String()); err != nil {
		return 0, err
	}
	return f.time("makeflow", "--batch-type=local", "--max-local=2", "--local-cores=2", "bench.mf")
}
