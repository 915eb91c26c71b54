// Bench times whole sluice processes beside baselines that do the same work, in
// turns within one run, and prints the ratios.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"text/tabwriter"
	"time"
)

// A contender does a benchmark's work in an empty folder, and says how long that took.
type contender struct {
	name string
	run  func(dir folder) (time.Duration, error)
	// computed is the time of one that has no need to run.
	computed time.Duration
	// goal is the most that Sluice's time may be, as a multiple of this one's.
	goal    float64
	missing error
}

type benchmark struct {
	name      string
	rounds    int
	files     int // that the jobs must have made
	sluice    contender
	baselines []contender
	limits    []limit
}

// A limit bounds a figure other than time, which Sluice must keep in every round.
type limit struct {
	name    string
	bound   float64
	atLeast bool
}

var program = flag.String("sluice", "bin/sluice", "the binary to time")

func main() {
	log.SetFlags(0)
	only := flag.String("only", "", "run the benchmarks whose names match this")
	rounds := flag.Int("rounds", 0, "repeat each this often, in place of its own number")
	flag.Parse()
	*program, _ = filepath.Abs(*program)
	pattern, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "BENCHMARK\tSLUICE\tBASELINE\t\tRATIO\tGOAL\t")
	for _, b := range slices.Concat(localBenchmarks(), conditionBenchmarks(), slurmBenchmarks(), packedBenchmarks(), replayBenchmarks(), controlBenchmarks(), careBenchmarks(), scriptBenchmarks()) {
		if *rounds > 0 {
			b.rounds = *rounds
		}
		if pattern.MatchString(b.name) {
			if err := b.report(table); err != nil {
				log.Fatalf("%s: %v", b.name, err)
			}
		}
	}
	table.Flush()
}

func (b benchmark) report(table *tabwriter.Writer) error {
	times := map[string][]time.Duration{}
	figures := map[limit][]float64{}
	for round := range b.rounds {
		for _, c := range append([]contender{b.sluice}, b.baselines...) {
			if b.sluice.missing != nil || c.missing != nil {
				continue
			}
			took, measured, err := b.measure(c, round)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			log.Printf("%s, round %d: %s %.3gs", b.name, round+1, c.name, took.Seconds())
			times[c.name] = append(times[c.name], took)
			for l, figure := range measured {
				figures[l] = append(figures[l], figure)
			}
		}
	}
	for _, c := range b.baselines {
		if len(times[c.name]) == 0 {
			fmt.Fprintf(table, "%s\t\t%s\t\t\t\tskipped: %v\n", b.name, c.name, cmp.Or(b.sluice.missing, c.missing))
			continue
		}
		ours, theirs := median(times[b.sluice.name]), median(times[c.name])
		fmt.Fprintf(table, "%s\t%.3gs\t%s\t%.3gs\t%.2f\t≤ %.2f\t%s\n", b.name, ours, c.name, theirs, ours/theirs, c.goal, verdict(ours/theirs <= c.goal))
	}
	for _, l := range b.limits {
		if len(figures[l]) == 0 {
			continue
		}
		worst, sign := slices.Max(figures[l]), "≤"
		met := worst <= l.bound
		if l.atLeast {
			worst, sign = slices.Min(figures[l]), "≥"
			met = worst >= l.bound
		}
		fmt.Fprintf(table, "  %s\t%.3g\t\t\t\t%s %g\t%s\n", l.name, worst, sign, l.bound, verdict(met))
	}
	return nil
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func (b benchmark) measure(c contender, round int) (time.Duration, map[limit]float64, error) {
	if c.run == nil {
		return c.computed, nil, nil
	}
	dir, err := newFolder(round)
	if err != nil {
		return 0, nil, err
	}
	defer dir.remove()
	took, err := c.run(dir)
	if made := dir.outputs(); err == nil && made != b.files {
		err = fmt.Errorf("the jobs made %d files, not %d", made, b.files)
	}
	return took, dir.figures, err
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]).Seconds() / 2
}
