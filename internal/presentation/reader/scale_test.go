package reader_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// shapes makes documents of about n jobs.
var shapes = []struct {
	name string
	make func(n int) files
}{
	{"fan", fan},
	{"gated", gated},
	{"chain", func(n int) files {
		return files{"w.xml": short(fmt.Sprintf(`<foreach var="i" range="1..%d" serial="true"><job id="step-${i}" J</foreach>`, n))}
	}},
	{"patterns", func(n int) files {
		return files{"w.xml": short(fmt.Sprintf(`<foreach var="s" range="1..%d">
			<foreach var="c" range="1..47"><job id="call-${s}-${c}-of-${s}" J</foreach>
			<job id="prefix${s}." after="call-${s}-*" J<job id="suffix${s}." after="*-of-${s}" J<job id="infix${s}." after="*ll-${s}-*" J
			</foreach>`, n/50))}
	}},
	{"table", func(n int) files {
		return files{"w.xml": overTable, "t.csv": "sample,reads\n" + lines(n, "s%[1]d,data/s%[1]d.fq\n")}
	}},
	{"explicit", func(n int) files {
		return files{"w.xml": short(`<job id="first" J` + lines(n,
			`<job id="job-%[1]d" after="first" memory="2G" walltime="1h"><command>touch out/%[1]d</command></job>`+"\n"))}
	}},
}

func fan(n int) files {
	return files{"w.xml": short(fmt.Sprintf(`<defaults memory="2G" walltime="1h"/><job id="first" J
		<foreach var="i" range="1..%d"><job id="job-${i}" after="first" J</foreach><job id="last" after="job-*" J`, n))}
}

func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// retainedPerJob is the heap that the workflow keeps alive.
func retainedPerJob(t testing.TB, f files) float64 {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	w := f.read(t, nil)
	jobs, with := len(w.Jobs), heap()
	runtime.KeepAlive(w)
	return (with - heap()) / float64(jobs)
}

func TestALoopJobIsSmall(t *testing.T) {
	if bytes := retainedPerJob(t, fan(50_000)); bytes > 200 {
		t.Errorf("a job keeps %.0f bytes", bytes)
	}
}

func BenchmarkRead(b *testing.B) {
	for _, shape := range shapes {
		for _, n := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, n), func(b *testing.B) {
				f := shape.make(n)
				for b.Loop() {
					f.read(b, nil)
				}
				b.ReportMetric(retainedPerJob(b, f), "kept-B/job")
			})
		}
	}
}
