package core_test

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// TestMain fixes the seed; -rapid.seed and -rapid.checks try others.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.steps": "120"} {
		_ = flag.Set(name, value)
	}
	m.Run()
}

// TestRandomRuns drives random graphs through random events, faults and crashes.
func TestRandomRuns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { liveAtRandom(t, func(*workflow.Workflow) {}).checkResults() })
}

func liveAtRandom(t *rapid.T, adorn func(*workflow.Workflow)) *world {
	w := &world{driver: newDriver(), t: t, ledger: map[workflow.AttemptKey]workflow.Cause{}}
	w.pasts, w.frozenByWorker = map[workflow.RunID]*past{}, map[workflow.AttemptKey]bool{}
	w.workers, w.looks = []*fakeWorker{{world: w}}, map[workflow.ProbeKey]bool{}
	siteLimit := rapid.IntRange(0, 6).Draw(t, "site limit")
	steered := rapid.Bool().Draw(t, "steered")
	submit := func() {
		if len(w.order) < 3 {
			spec := randomSpec(t, siteLimit)
			adorn(spec.Workflow)
			w.submit(workflow.RunID(fmt.Sprint("run", len(w.order))), spec)
		}
	}
	submit()
	t.Repeat(w.actions(submit, steered))
	w.drain()
	return w
}

func (w *world) actions(submit func(), steered bool) map[string]func(*rapid.T) {
	t := w.t
	often := func(label string) bool { return rapid.IntRange(0, 4).Draw(t, label) < 4 }
	events := map[string]func(){
		"submit": submit, "commit": w.commit, "attach": w.attach, "orders": w.readOrders, "reports": w.hearWorker,
		"give back": w.giveBack, "spool": w.readSpool, "purge": w.purge,
		"pilots":  func() { w.answerPilots(often("works")) },
		"cut off": func() { w.workers[rapid.IntRange(0, len(w.workers)-1).Draw(t, "worker")].cutOff() },
		"round":   func() { w.round(rapid.IntRange(0, 3).Draw(t, "ends")) },
		"start":   func() { w.startQueued(rapid.IntRange(1, 4).Draw(t, "jobs")) },
		"poll":    func() { w.answerPolls(often("works")) },
		"stop":    func() { w.answerStops(often("works")) },
		"answer": func() {
			w.answerCalls(workflow.Answer(rapid.IntRange(0, int(workflow.Full)).Draw(t, "answer")), rapid.Bool().Draw(t, "arrives"))
		},
		"time": func() {
			w.pass(rapid.SampledFrom([]time.Duration{time.Second, pollInterval, 6 * time.Minute}).Draw(t, "time"))
		},
		"end": func() {
			if running := w.running(); len(running) > 0 {
				name := rapid.SampledFrom([]string{"ok", "error", "oom", "timeout", "node-failure"}).Draw(t, "outcome")
				w.end(rapid.SampledFrom(running).Draw(t, "attempt"), outcomes[name])
			}
		},
		"crash": func() {
			if !often("survives") {
				w.crashEngine()
			}
		},
		"adjust": func() { w.answerAdjusts(often("works"), rapid.Bool().Draw(t, "arrives")) },
	}
	if steered {
		events["steer"], events["steer more"] = w.steerAtRandom, w.steerAtRandom
	}
	actions := map[string]func(*rapid.T){}
	for name, event := range events {
		actions[name] = func(*rapid.T) { event(); w.decide(); w.checkViews() }
	}
	return actions
}

// round lets everything work once, and ends some jobs well.
func (w *world) round(ends int) {
	for _, event := range []func(){
		w.attach, w.readOrders, w.commit, func() { w.answerCalls(workflow.Accepted, true) }, func() { w.startQueued(ends) },
		func() {
			jobs := slices.DeleteFunc(w.running(), func(key workflow.AttemptKey) bool { return w.byID[key.Run].Record().Pilots || w.frozen(key) })
			for _, key := range jobs[:min(ends, len(jobs))] {
				w.end(key, outcomes["ok"])
			}
		},
		w.hearWorker, w.readSpool, func() { w.answerPolls(true) }, func() { w.answerStops(true) }, func() { w.answerPilots(true) },
		func() { w.answerAdjusts(true, true) }, w.answerLooks,
	} {
		event()
		w.decide()
	}
}

// drain shows that no run is stuck once the faults stop. Time moves only when the
// core asks for it, so a missing deadline is caught too.
func (w *world) drain() {
	for range 8 {
		w.pass(time.Minute)
		w.round(0)
		w.round(0)
	}
	w.checkPauses()
	for _, id := range w.order {
		w.give(id, core.Resume{}, nil)
	}
	for range 2000 {
		w.round(100)
		w.commit()
		w.checkViews()
		if _, unsettled := w.Counts(); unsettled == 0 && len(w.recruits) == 0 {
			return
		}
		if deadline := w.Deadline(); deadline != 0 {
			w.pass(deadline.Sub(w.now))
		}
	}
	w.t.Fatalf("stuck:\n%s", (&scenario{driver: w.driver}).show())
}

func randomSpec(t *rapid.T, siteLimit int) *workflow.Spec {
	w := newWorkflow()
	upTo := func(n int, label string) int { return rapid.IntRange(0, n).Draw(t, label) }
	w.Priority, w.MaxJobs = int32(upTo(2, "run priority")), upTo(5, "run limit")
	for g := range upTo(3, "groups") {
		w.Groups = append(w.Groups, workflow.Group{Name: fmt.Sprint(g), Parent: workflow.GroupIndex(upTo(g, "outer")), MaxJobs: upTo(3, "limit")})
	}
	for j := range 1 + upTo(14, "jobs") {
		job := workflow.Job{ID: fmt.Sprint("j", j), Template: workflow.TemplateIndex(j), Group: workflow.GroupIndex(upTo(len(w.Groups)-1, "group"))}
		var earlier []workflow.JobIndex
		for parent := range j {
			if upTo(5, "link") == 5 {
				earlier = append(earlier, workflow.JobIndex(parent))
			}
		}
		if len(earlier) > 0 && rapid.Bool().Draw(t, "join") {
			job.After = []workflow.Node{workflow.JoinNode(workflow.JoinIndex(len(w.Joins)))}
			w.Joins = append(w.Joins, workflow.Join{Name: "*", Members: earlier})
		} else {
			job.After = mapped(earlier, workflow.JobNode)
		}
		w.Jobs = append(w.Jobs, job)
		w.Templates = append(w.Templates, workflow.Template{
			Priority:  int32(upTo(2, "priority")),
			Resources: workflow.Resources{Nodes: 1, Cores: 1 + upTo(1, "cores"), Memory: workflow.GiB, Walltime: time.Duration(upTo(1, "short")) * jobWalltime},
			Retry:     workflow.Retry{Times: upTo(2, "retries"), Delay: time.Duration(upTo(1, "delay")) * time.Minute},
		})
	}
	spec := newSpec(w, rapid.SampledFrom([]workflow.SiteKind{workflow.Local, workflow.Slurm}).Draw(t, "site"), localCores)
	spec.Site.MaxJobs, spec.Site.Offer.Accounting = siteLimit, rapid.Bool().Draw(t, "accounting")
	spec.Pack, spec.Site.Pilots.Nodes = workflow.Packing(upTo(int(workflow.PackAlways), "pack")), 1+upTo(1, "pilot nodes")
	return spec
}

// checkViews holds after every step: tallies add up, limits are kept, and each
// wait has a reason that is true.
func (w *world) checkViews() {
	w.checkCensus()
	onSite := map[workflow.SiteKind]int{}
	for _, id := range w.order {
		run := w.byID[id]
		flow, site := run.Spec().Workflow, run.Spec().Site
		var counts workflow.Counts
		active := 0
		inGroup := make([]int, len(flow.Groups))
		for j := range workflow.JobIndex(len(flow.Jobs)) {
			job := run.Job(j)
			counts[job.State]++
			if job.Reason == "" && job.State != workflow.Running && job.State != workflow.Succeeded || job.Reason == "is about to start" {
				w.t.Fatalf("%s %s is %s, and its reason is %q", id, job.ID, job.State, job.Reason)
			}
			if n := len(job.Attempts); n == 0 || job.Attempts[n-1].Outcome.Cause != workflow.NotEnded {
				continue
			}
			if active++; job.Attempts[len(job.Attempts)-1].Seat == nil {
				onSite[site.Kind]++
			}
			for g := flow.Jobs[j].Group; g != workflow.NoGroup; g = flow.Groups[g].Parent {
				inGroup[g]++
				w.checkLimit("group", inGroup[g], flow.Groups[g].MaxJobs)
			}
		}
		if counts != run.Summary().Counts {
			w.t.Fatalf("%s counts %v but has %v", id, run.Summary().Counts, counts)
		}
		if !w.past(id).limited {
			w.checkLimit("run", active, flow.MaxJobs)
		}
		w.checkLimit("site", onSite[site.Kind], site.MaxJobs)
		run.Reasons()
	}
}

func (w *world) checkLimit(what string, used, limit int) {
	if limit > 0 && used > limit {
		w.t.Fatalf("%d under way with a %s limit of %d", used, what, limit)
	}
}

// checkResults compares what is on disk at the end with the ledger.
func (w *world) checkResults() {
	if running := w.running(); len(running) > 0 {
		w.t.Fatalf("%v still run", running)
	}
	w.crash()
	for _, id := range w.order {
		run := w.byID[id]
		flow, past := run.Spec().Workflow, w.past(id)
		for j := range workflow.JobIndex(len(flow.Jobs)) {
			job, really := run.Job(j), w.succeeded(id, j)
			blocked := slices.ContainsFunc(parentsOf(flow, j), func(p workflow.JobIndex) bool { return run.State(p) != workflow.Succeeded })
			switch {
			case job.State == workflow.Succeeded && !really:
				w.t.Fatalf("%s %s is called a success", id, job.ID)
			case past.cancelled || past.skipped || past.unsure:
			case really && job.State != workflow.Succeeded, blocked != (job.State == workflow.Skipped), job.State == workflow.Cancelled:
				w.t.Fatalf("%s %s is %s (%s); really succeeded: %t", id, job.ID, job.State, job.Reason, really)
			case !past.rerun && len(job.Attempts) > 1+flow.TemplateOf(j).Retry.Times+3:
				w.t.Fatalf("%s %s made %d attempts", id, job.ID, len(job.Attempts))
			}
		}
		summary := run.Summary()
		if all := summary.Counts[workflow.Succeeded] == summary.Counts.Total(); all != (summary.State == workflow.RunSucceeded) && !past.skipped || !summary.State.Ended() {
			w.t.Fatalf("%s is %s with %v", id, summary.State, summary.Counts)
		}
	}
}

// TestOrderFollowsTheFormula checks each start on one core against a plain
// computation of indirect priority and of the path to the end. The jobs take no
// time, so many are sent ahead.
func TestOrderFollowsTheFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec := randomSpec(t, 0)
		spec.Site.Offer.Queues[0].Nodes[0].Cores = 1
		for i := range spec.Workflow.Templates {
			spec.Workflow.Templates[i].Resources.Cores = 1
		}
		spec.Site.Kind, spec.Site.Key.Name = workflow.Local, "local"
		flow := spec.Workflow
		priority, path := make([]int32, len(flow.Jobs)), make([]time.Duration, len(flow.Jobs))
		for j := workflow.JobIndex(len(flow.Jobs) - 1); j >= 0; j-- {
			flow.Jobs[j].Estimate, flow.Jobs[j].Estimated = time.Duration(rapid.IntRange(1, 4).Draw(t, "estimate"))*time.Second, true
			priority[j], path[j] = max(priority[j], flow.TemplateOf(j).Priority), path[j]+flow.Jobs[j].Estimate
			for _, p := range parentsOf(flow, j) {
				priority[p], path[p] = max(priority[p], priority[j]), max(path[p], path[j])
			}
		}
		d := newDriver()
		d.Attached(local, 0, nil)
		d.submit("run", spec)
		var line []core.Start
		done := map[workflow.JobIndex]bool{}
		for range flow.Jobs {
			var ready []workflow.JobIndex
			for j := range workflow.JobIndex(len(flow.Jobs)) {
				if !done[j] && !slices.ContainsFunc(parentsOf(flow, j), func(p workflow.JobIndex) bool { return !done[p] }) {
					ready = append(ready, j)
				}
			}
			want := slices.MinFunc(ready, func(a, b workflow.JobIndex) int {
				return cmp.Or(cmp.Compare(priority[b], priority[a]), cmp.Compare(path[b], path[a]), cmp.Compare(a, b))
			})
			if line = append(line, d.Decide().Start...); len(line) == 0 || line[0].Task.Key.Job != want {
				t.Fatalf("the worker has %v, want job %d first", line, want)
			}
			d.Heard(local, workflow.News{Reports: []workflow.Report{{Key: line[0].Task.Key, Outcome: outcomes["ok"]}}})
			done[want], line = true, line[1:]
		}
	})
}
