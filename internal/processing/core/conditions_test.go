package core_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

var jobKinds = map[string]workflow.ConditionKind{
	"succeeded": workflow.JobsSucceeded, "failed": workflow.JobsFailed, "ended": workflow.JobsEnded, "started": workflow.JobsStarted,
}

// parseCondition reads a scenario's condition, in prefix form with commas:
// and2,X,Y  or2,X,Y  2of3,X,Y,Z  not,X  succeeded:JOBS[:NEED]  file:PATH[:AGE]  test:COMMAND  time:AFTER
func parseCondition(w *workflow.Workflow, text string) workflow.ConditionIndex {
	words := strings.Split(text, ",")
	var next func() workflow.ConditionIndex
	next = func() workflow.ConditionIndex {
		fields := append(strings.Split(words[0], ":"), "", "")
		words = words[1:]
		c, parts := workflow.Condition{Kind: workflow.Some}, 0
		switch name := fields[0]; {
		case name == "not":
			c.Kind, parts = workflow.Not, 1
		case name == "file":
			c.Kind, c.Path = workflow.FileReady, fields[1]
			c.MinAge, _ = workflow.ParseDuration(fields[2])
		case name == "test":
			c.Kind, c.Command = workflow.TestPasses, fields[1]
		case name == "time":
			c.Kind, c.At.At = workflow.TimeReached, epoch.Add(must(workflow.ParseDuration(fields[1])))
		case jobKinds[name] != 0:
			c.Kind, c.Jobs = jobKinds[name], parents(w, fields[1])[0]
			if c.Need = int32(number(fields[2])); c.Need == 0 {
				c.Need = int32(len(w.Members(c.Jobs)))
			}
		default:
			parts, _ = strconv.Atoi(name[len(name)-1:])
			c.Need = map[byte]int32{'a': int32(parts), 'o': 1, '2': 2}[name[0]]
		}
		for range parts {
			c.Parts = append(c.Parts, next())
		}
		return addCondition(w, c)
	}
	if text == "" {
		return workflow.NoCondition
	}
	return next()
}

func addCondition(w *workflow.Workflow, c workflow.Condition) workflow.ConditionIndex {
	if w.Conditions == nil {
		w.Conditions = make([]workflow.Condition, 1)
	}
	i := slices.IndexFunc(w.Conditions, func(other workflow.Condition) bool { return fmt.Sprint(other) == fmt.Sprint(c) })
	if i < 0 {
		i, w.Conditions = len(w.Conditions), append(w.Conditions, c)
	}
	return workflow.ConditionIndex(i)
}

func (s *scenario) describeLooks(actions core.Actions) (text string) {
	for _, look := range actions.Look {
		if look.Stop {
			text += "stop looking at " + s.probed[look.Probe.Key] + "\n"
			continue
		}
		s.probed[look.Probe.Key] = look.Probe.Condition.Path + look.Probe.Condition.Command
		text += "look at " + s.probed[look.Probe.Key] + "\n"
	}
	return text
}

// sight takes NAME, then there, absent, old or hangs.
func (s *scenario) sight(name, how string) {
	for key, probed := range s.probed {
		if sighting := (workflow.Sighting{Key: key, At: s.now, Modified: s.now, Exists: how != "absent"}); probed == name {
			switch how {
			case "absent":
				sighting.ExitCode = 1
			case "old":
				sighting.Modified = s.now.Add(-24 * time.Hour)
			case "hangs":
				sighting.Trouble = "its file system does not answer"
			}
			s.Sighted([]workflow.Sighting{sighting})
		}
	}
}

func (s *scenario) showCondition(id string) (text string) {
	run := s.byID[s.order[len(s.order)-1]]
	parts, _ := run.Condition(indexOf(run.Spec().Workflow, id))
	for _, part := range parts {
		truth := []string{"never", "no", "unknown", "yes", "always"}[part.Truth-core.Never]
		text += strings.TrimSuffix(fmt.Sprintf("%-7s %s%s: %s", truth, strings.Repeat("  ", part.Depth), part.Text, part.Detail), ": ") + "\n"
	}
	return text
}

// TestRandomConditions checks the jobs that run against a plain evaluation. Without
// "not", that does not depend on the order of events, or on crashes between them.
func TestRandomConditions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, works := randomConditions(t)
		want := make([]workflow.JobState, len(w.Jobs))
		for j, job := range w.Jobs {
			want[j] = map[bool]workflow.JobState{true: workflow.Succeeded, false: workflow.Failed}[works[j]]
			if len(job.After) > 0 && want[job.After[0].Job()] != workflow.Succeeded || !holds(w, job.When, want) {
				want[j] = workflow.Skipped
			}
		}
		d := newDriver()
		d.submit("run", newSpec(w, workflow.Local, 3))
		d.Attached(local, 0, nil)
		var journal []workflow.Report
		for steps := 0; !d.byID["run"].Record().State.Ended(); steps++ {
			for _, start := range d.Decide().Start {
				if key := start.Task.Key; slices.ContainsFunc(journal, func(r workflow.Report) bool { return r.Key.Job == key.Job }) {
					t.Fatalf("%s was started twice", start.Task.JobID)
				}
				journal = append(journal, workflow.Report{Key: start.Task.Key, StartedAt: d.now})
				d.Heard(local, workflow.News{Reports: journal[len(journal)-1:]})
			}
			var running []int
			for i := range journal {
				if journal[i].EndedAt == 0 {
					running = append(running, i)
				}
			}
			switch event := rapid.IntRange(0, 5).Draw(t, "event"); {
			case steps > 5000:
				t.Fatalf("stuck:\n%s", (&scenario{driver: d}).show())
			case event == 5 && steps < 100:
				d.crash()
				d.Attached(local, 0, journal)
			case event == 4:
				d.save()
			case len(running) > 0:
				report := &journal[rapid.SampledFrom(running).Draw(t, "job")]
				report.EndedAt, report.Outcome = d.now, outcomes[map[bool]string{true: "ok", false: "error"}[works[report.Key.Job]]]
				d.Heard(local, workflow.News{Reports: []workflow.Report{*report}})
			}
		}
		for j := range want {
			if got := d.byID["run"].State(workflow.JobIndex(j)); got != want[j] {
				t.Fatalf("job %d is %s, want %s\n%s", j, got, want[j], (&scenario{driver: d}).show())
			}
		}
	})
}

func randomConditions(t *rapid.T) (w *workflow.Workflow, works []bool) {
	w = newWorkflow()
	w.Templates = []workflow.Template{{Resources: workflow.Resources{Nodes: 1, Cores: 1}}}
	var random func(before, depth int) workflow.ConditionIndex
	random = func(before, depth int) workflow.ConditionIndex {
		if depth < 2 && rapid.Bool().Draw(t, "nested") {
			c := workflow.Condition{Kind: workflow.Some}
			for range rapid.IntRange(1, 3).Draw(t, "parts") {
				c.Parts = append(c.Parts, random(before, depth+1))
			}
			c.Need = int32(rapid.IntRange(1, len(c.Parts)).Draw(t, "need"))
			return addCondition(w, c)
		}
		c := workflow.Condition{Kind: workflow.ConditionKind(rapid.IntRange(int(workflow.JobsSucceeded), int(workflow.JobsStarted)).Draw(t, "kind"))}
		members := rapid.SliceOfNDistinct(rapid.Custom(func(t *rapid.T) workflow.JobIndex {
			return workflow.JobIndex(rapid.IntRange(0, before-1).Draw(t, "member"))
		}), 1, before, rapid.ID).Draw(t, "members")
		if c.Jobs = workflow.JobNode(members[0]); len(members) > 1 {
			slices.Sort(members)
			c.Jobs, w.Joins = workflow.JoinNode(workflow.JoinIndex(len(w.Joins))), append(w.Joins, workflow.Join{Members: members})
		}
		c.Need = int32(rapid.IntRange(1, len(members)).Draw(t, "need"))
		return addCondition(w, c)
	}
	for j := range rapid.IntRange(2, 10).Draw(t, "jobs") {
		job := workflow.Job{ID: fmt.Sprint("j", j)}
		if j > 0 && rapid.Bool().Draw(t, "after") {
			job.After = []workflow.Node{workflow.Node(rapid.IntRange(0, j-1).Draw(t, "parent"))}
		}
		if j > 0 && rapid.Bool().Draw(t, "when") {
			job.When = random(j, 0)
		}
		w.Jobs, works = append(w.Jobs, job), append(works, rapid.IntRange(0, 3).Draw(t, "fault") < 3)
	}
	return w, works
}

// holds evaluates a condition on jobs' final states.
func holds(w *workflow.Workflow, i workflow.ConditionIndex, states []workflow.JobState) bool {
	if i == workflow.NoCondition {
		return true
	}
	c, have := w.Conditions[i], int32(0)
	for _, part := range c.Parts {
		if holds(w, part, states) {
			have++
		}
	}
	for _, j := range w.Members(c.Jobs) {
		if map[workflow.ConditionKind]bool{
			workflow.JobsSucceeded: states[j] == workflow.Succeeded, workflow.JobsFailed: states[j] == workflow.Failed,
			workflow.JobsEnded: true, workflow.JobsStarted: states[j] != workflow.Skipped,
		}[c.Kind] {
			have++
		}
	}
	return have >= c.Need
}

// TestRandomRunsWithConditions puts every kind of condition through the world's faults and orders.
func TestRandomRunsWithConditions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := liveAtRandom(t, func(w *workflow.Workflow) {
			for j := range w.Jobs {
				leaves := []string{"file:f", "not,file:f", "time:10m", "not,time:10m"}
				for kind := range strings.FieldsSeq("succeeded failed ended started") {
					if j > 0 {
						leaf := fmt.Sprint(kind, ":j", rapid.IntRange(0, j-1).Draw(t, "job"))
						leaves = append(leaves, leaf, leaf, "not,"+leaf)
					}
				}
				a, b := rapid.SampledFrom(leaves).Draw(t, "a"), rapid.SampledFrom(leaves).Draw(t, "b")
				if a == "not,"+b || b == "not,"+a {
					b = a // or it could wait for ever
				}
				w.Jobs[j].When = parseCondition(w, rapid.SampledFrom([]string{"", a, "and2," + a + "," + b, "or2," + a + "," + b}).Draw(t, "when"))
				w.Jobs[j].Hung = parseCondition(w, rapid.SampledFrom([]string{"", "", "file:log", b}).Draw(t, "hung"))
				w.Templates[j].Deadline.After = rapid.SampledFrom([]time.Duration{0, 0, 0, time.Minute, 20 * time.Minute}).Draw(t, "deadline")
			}
		})
		if w.decide(); len(w.looks) > 0 {
			t.Fatalf("%v are still looked at", w.looks)
		}
	})
}

func (w *world) followLooks(looks []core.Look) {
	for _, look := range looks {
		if key := look.Probe.Key; w.looks[key] != look.Stop {
			w.t.Fatalf("%v is started twice, or stopped without a start", key)
		} else if w.looks[key] = true; look.Stop {
			delete(w.looks, key)
		}
	}
}

// answerLooks has all files come and go in turns.
func (w *world) answerLooks() {
	w.sightings++
	for _, key := range slices.SortedFunc(maps.Keys(w.looks), func(a, b workflow.ProbeKey) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
		w.Sighted([]workflow.Sighting{{Key: key, At: w.now, Exists: w.sightings%2 == 0}})
	}
}
