package core_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// TestScenarios plays testdata/*. Each command is an event, and what follows its
// dashes is what the core then does. `go test -rewrite` brings that up to date.
//
//	run NAME site= cores= priority= max-jobs= site-max= pack= accounting silent   (a job or group on each line)
//	start JOB [now], end JOB... [OUTCOME]    reports from a worker or a wrapper
//	receipt ANSWER                     to the last submission; ids count from 1
//	listing [error] [blind]            to the last poll (JOB STATE on each line)
//	attach [JOB...], returned JOB..., stopped [error], unclaimed, declined JOB
//	pause|freeze|resume|cancel|skip|rerun|priority|limit|move RUN [JOB...] [to=] [group=] [memory=]    (rerun takes a new workflow)
//	adjusted [error] [JOB...]          to the last change of batch jobs, with those recalled
//	terms [drained] [max-jobs=], retune SITE max-jobs=
//	see NAME there|absent|old|hangs    what a probe finds; condition JOB shows its tree
//	events
//	join PILOT, cut-off PILOT, journal [JOB...]    for pilots, which are named p1, p2…
//	pass DURATION, crash [unsaved], disk full|free, show, metrics
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &scenario{driver: newDriver(), keys: map[string]workflow.AttemptKey{}, handles: map[string]workflow.Handle{}, sentAt: map[string]workflow.Instant{}, seats: map[string]workflow.WorkerID{}}
		s.probed = map[workflow.ProbeKey]string{}
		s.Attached(local, 0, nil)
		datadriven.RunTest(t, path, s.play)
	})
}

type scenario struct {
	*driver
	keys     map[string]workflow.AttemptKey // by job id, which is unique in a file
	handles  map[string]workflow.Handle
	sentAt   map[string]workflow.Instant
	seats    map[string]workflow.WorkerID
	probed   map[workflow.ProbeKey]string
	lastID   int
	poll     core.Poll
	read     core.Read
	probe    core.Probe
	pilots   int
	stop     core.Stop
	diskFull bool
}

func (s *scenario) play(t *testing.T, d *datadriven.TestData) string {
	words := strings.Fields(strings.Join(mapped(d.CmdArgs, datadriven.CmdArg.String), " "))
	if d.Cmd != "crash" && !s.diskFull {
		s.save()
	}
	switch d.Cmd {
	case "run":
		s.submit(workflow.RunID(words[0]), parseSpec(options(words), d.Input))
	case "start", "end":
		s.report(d.Cmd == "end", words)
	case "receipt":
		answer := slices.Index([]string{"unknown", "accepted", "rejected", "deferred", "full"}, words[0])
		s.Submitted(slurmSite, workflow.Receipt{Answer: workflow.Answer(answer), BatchID: fmt.Sprint(s.lastID), Message: "sbatch said so"})
	case "listing":
		s.Listed(s.listing(words, d.Input))
	case "attach":
		s.Attached(local, 0, mapped(words, func(job string) workflow.Report { return workflow.Report{Key: s.keys[job]} }))
	case "returned":
		s.Heard(local, workflow.News{Returned: mapped(words, func(job string) workflow.AttemptKey { return s.keys[job] })})
	case "join":
		id := s.seats[words[0]]
		s.Attached(id, s.byID[id.Pilots].Spec().Workflow.Templates[0].Resources.Walltime, nil)
	case "cut-off":
		s.Detached(s.seats[words[0]], "")
	case "journal":
		s.JournalRead(s.read.Worker, core.Journal{Reports: mapped(words, func(job string) workflow.Report {
			return workflow.Report{Key: s.keys[job], StartedAt: s.sentAt[job], EndedAt: s.now, Outcome: outcomes["ok"]}
		})})
	case "stopped":
		s.Stopped(s.stop, map[bool]error{true: errors.New("no answer")}[slices.Contains(words, "error")])
	case "unclaimed":
		s.Unclaimed(s.probe)
	case "declined":
		s.Observe(workflow.Report{Key: s.keys[words[0]], Handle: new(s.handles[words[0]]), Declined: true})
	case "pause", "freeze", "resume", "cancel", "skip", "rerun", "priority", "limit", "move":
		return s.command(d.Cmd, words, d.Input)
	case "adjusted":
		if slices.Contains(words, "error") {
			s.Adjusted(slurmSite, nil, errors.New("no answer"))
		} else {
			s.Adjusted(slurmSite, mapped(words, func(job string) workflow.Handle { return s.handles[job] }), nil)
		}
	case "terms", "retune":
		s.administer(d.Cmd, words)
	case "see":
		s.sight(words[0], words[1])
	case "condition":
		return s.showCondition(words[0])
	case "events":
		return s.events()
	case "pass":
		s.pass(must(workflow.ParseDuration(words[0])))
	case "crash":
		if len(words) == 0 {
			s.save()
		}
		s.crash()
	case "disk":
		if s.diskFull = words[0] == "full"; s.diskFull {
			s.SaveFailed(errors.New("no space left"))
		} else {
			s.save()
		}
	case "metrics":
		return s.metrics()
	case "show":
		return s.show()
	default:
		t.Fatalf("%s: unknown command", d.Pos)
	}
	return s.describe(s.Decide())
}

func (s *scenario) administer(command string, words []string) {
	limit, _ := strconv.Atoi(options(append([]string{command}, words...))["max-jobs"])
	if command == "retune" {
		s.Retune(time.Minute, map[string]core.Tuning{words[0]: {MaxJobs: limit, PollInterval: 30 * time.Second}})
		return
	}
	s.SetTerms(workflow.Terms{MaxJobs: limit, Drained: map[bool]string{true: "the service is drained"}[slices.Contains(words, "drained")]})
}

var outcomes = map[string]workflow.Outcome{
	"ok": workflow.Exited(0), "error": workflow.Exited(1), "killed": workflow.Exited(143), "unreachable": workflow.Exited(workflow.PilotUnreachable),
	"oom": {Cause: workflow.OutOfMemory}, "timeout": {Cause: workflow.Timeout},
	"node-failure": {Cause: workflow.NodeFailure}, "cancelled": {Cause: workflow.Cancellation},
}

func (s *scenario) report(ended bool, words []string) {
	var outcome workflow.Outcome
	if ended {
		outcome = cmp.Or(outcomes[words[len(words)-1]], outcomes["ok"])
	}
	for _, job := range words {
		if key, ok := s.keys[job]; ok {
			report := workflow.Report{Key: key, Host: "node", StartedAt: s.sentAt[job], EndedAt: s.now, Outcome: outcome}
			if slices.Contains(words, "now") {
				report.StartedAt = s.now
			}
			if handle, ok := s.handles[job]; ok {
				report.Handle = &handle
				s.Observe(report)
			} else {
				s.Heard(s.seats[job], workflow.News{Reports: []workflow.Report{report}})
			}
		}
	}
}

func (s *scenario) listing(words []string, input string) core.Listing {
	listing := core.Listing{Poll: s.poll, Blind: map[workflow.RunID]bool{}}
	for _, id := range s.order {
		listing.Blind[id] = slices.Contains(words, "blind")
	}
	if slices.Contains(words, "error") {
		listing.Err = errors.New("connection refused")
	}
	for line := range strings.Lines(input) {
		f := strings.Fields(line)
		entry := workflow.Entry{Handle: s.handles[f[0]], Started: f[1] == "running", Verdict: outcomes[f[1]], Reason: options(f)["reason"], Hopeless: f[1] == "hopeless", Held: f[1] == "held", Stuck: f[1] == "stuck"}
		entry.Handle.Token = workflow.Token(cmp.Or(options(f)["token"], string(entry.Handle.Token)))
		listing.Entries = append(listing.Entries, entry)
	}
	return listing
}

func (s *scenario) describe(actions core.Actions) string {
	var out strings.Builder
	name := func(key workflow.AttemptKey) string {
		id := s.byID[key.Run].Spec().Workflow.Jobs[key.Job].ID
		if s.keys[id], s.sentAt[id] = key, s.now; key.Number > 1 {
			return fmt.Sprint(id, "#", key.Number)
		}
		return id
	}
	for _, start := range actions.Start {
		task := start.Task
		s.seats[task.JobID] = start.Worker
		delete(s.handles, task.JobID)
		fmt.Fprintf(&out, "start %s%s%s\n", name(task.Key), limits(task.Resources), s.pilotName(" in ", start.Worker))
	}
	for _, kill := range actions.Kill {
		fmt.Fprintln(&out, "kill", name(kill.Key))
	}
	for _, submission := range actions.Submit {
		s.lastID++
		out.WriteString("submit")
		for i, task := range submission.Tasks {
			s.handles[task.JobID] = workflow.Handle{Token: submission.Token, BatchID: fmt.Sprint(s.lastID), Array: len(submission.Tasks) > 1, Element: i}
			out.WriteString(" " + name(task.Key))
		}
		fmt.Fprintln(&out, limits(submission.Resources))
	}
	for _, s.stop = range actions.Stop {
		fmt.Fprintln(&out, "scancel", s.stop.Jobs)
	}
	for _, s.poll = range actions.Poll {
		if s.poll.Departed != nil {
			fmt.Fprintln(&out, "ask accounting", s.poll.Departed)
		} else {
			fmt.Fprintln(&out, "list")
		}
	}
	return out.String() + s.describeLooks(actions) + s.describeChanges(actions) + s.describePilots(actions)
}

func (s *scenario) pilotName(prefix string, id workflow.WorkerID) string {
	if id == local {
		return ""
	}
	return prefix + s.byID[id.Pilots].Spec().Workflow.Jobs[id.Element].ID
}

// describePilots also makes the pilots that are asked for, at once.
func (s *scenario) describePilots(actions core.Actions) (text string) {
	for _, id := range actions.Dismiss {
		text += s.pilotName("dismiss ", id) + "\n"
	}
	for _, s.read = range actions.Read {
		text += s.pilotName("read the journal of ", s.read.Worker) + "\n"
	}
	for _, order := range actions.Recruit {
		w := order.Spec.Workflow
		for j := range w.Jobs {
			s.pilots++
			w.Jobs[j].ID = fmt.Sprint("p", s.pilots)
			s.seats[w.Jobs[j].ID] = workflow.WorkerID{Pilots: order.Run.ID, Element: workflow.JobIndex(j)}
		}
		s.submitAs(order.Run, order.Spec)
		text += fmt.Sprintf("recruit with %d cores, %d GPUs\n", w.Templates[0].Resources.Cores, w.Templates[0].Resources.GPUs) + s.describe(s.Decide())
	}
	return text
}

func limits(r workflow.Resources) (text string) {
	if r.Memory > 0 {
		text += " memory=" + r.Memory.String()
	}
	if r.Walltime > 0 {
		text += " walltime=" + workflow.FormatDuration(r.Walltime)
	}
	return text
}

func (s *scenario) show() string {
	var lines []string
	for _, id := range s.order {
		run := s.byID[id]
		summary := run.Summary()
		head := fmt.Sprint("run ", id, " ", summary.State)
		if summary.Settled {
			head += ", settled"
		}
		if summary.TimeLeft != nil && run.Spec().Workflow.Jobs[0].Estimated {
			head += fmt.Sprint(", ", *summary.TimeLeft, " left")
		}
		if run.Spec().Pack != workflow.PackNever {
			head += fmt.Sprintf(", %.0f core-seconds used and %.0f idle", summary.Used, summary.Idle)
		}
		lines = append(lines, strings.TrimSuffix(head+": "+summary.Trouble+summary.Unpacked, ": "))
		for j := range run.Spec().Workflow.Jobs {
			job := run.Job(workflow.JobIndex(j))
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("  %s %s: %s", job.ID, job.State, job.Reason), ": "))
		}
	}
	return strings.Join(lines, "\n")
}

// parseSpec reads lines of `ID name=value…` and `group NAME max-jobs= group=`.
func parseSpec(o map[string]string, input string) *workflow.Spec {
	w := newWorkflow()
	w.Priority, w.MaxJobs = int32(number(o["priority"])), number(o["max-jobs"])
	for line := range strings.Lines(input) {
		words := strings.Fields(line)
		o := options(words)
		group := workflow.GroupIndex(slices.IndexFunc(w.Groups, func(g workflow.Group) bool { return g.Name == o["group"] }))
		if words[0] == "group" {
			w.Groups = append(w.Groups, workflow.Group{Name: words[1], Parent: group, MaxJobs: number(o["max-jobs"])})
			continue
		}
		duration := func(name string) time.Duration { return must(workflow.ParseDuration(cmp.Or(o[name], "0s"))) }
		size := func(name string) workflow.Size { return must(workflow.ParseSize(cmp.Or(o[name], "0B"))) }
		w.Jobs = append(w.Jobs, workflow.Job{
			ID: words[0], After: parents(w, o["after"]), Group: group, Template: workflow.TemplateIndex(len(w.Templates)),
			Estimate: duration("estimate"), Estimated: o["estimate"] != "",
			When: parseCondition(w, o["when"]), Hung: parseCondition(w, o["hung"]),
		})
		w.Templates = append(w.Templates, workflow.Template{
			Priority:  int32(number(o["priority"])),
			Deadline:  workflow.Moment{After: duration("deadline")},
			Resources: workflow.Resources{Nodes: 1, Cores: max(1, number(o["cores"])), Memory: size("memory"), Walltime: duration("walltime")},
			Retry: workflow.Retry{
				Times: number(o["retries"]), Delay: duration("retry-delay"), MaxMemory: size("max-memory"),
				NotRestartable: o["restartable"] == "false",
			},
		})
	}
	spec := newSpec(w, workflow.SiteKind(cmp.Or(o["site"], "local")), cmp.Or(number(o["cores"]), 8))
	spec.Site.MaxJobs, spec.Site.Offer.MaxArray = number(o["site-max"]), number(o["max-array"])
	if _, silent := o["silent"]; silent {
		spec.Site.Offer, spec.Site.Pilots.Cores = workflow.Offer{}, 4
	}
	spec.Pack = map[string]workflow.Packing{"auto": workflow.PackAuto, "always": workflow.PackAlways}[o["pack"]]
	_, spec.Site.Offer.Accounting = o["accounting"]
	return spec
}

func parents(w *workflow.Workflow, after string) (nodes []workflow.Node) {
	for _, name := range strings.FieldsFunc(after, func(r rune) bool { return r == ',' }) {
		if !strings.Contains(name, "*") {
			nodes = append(nodes, workflow.JobNode(indexOf(w, name)))
			continue
		}
		join := workflow.Join{Name: name}
		for j, job := range w.Jobs {
			if workflow.Match(name, job.ID) {
				join.Members = append(join.Members, workflow.JobIndex(j))
			}
		}
		nodes = append(nodes, workflow.JoinNode(workflow.JoinIndex(len(w.Joins))))
		w.Joins = append(w.Joins, join)
	}
	return nodes
}

func indexOf(w *workflow.Workflow, id string) workflow.JobIndex {
	return workflow.JobIndex(slices.IndexFunc(w.Jobs, func(job workflow.Job) bool { return job.ID == id }))
}

func options(words []string) map[string]string {
	o := map[string]string{}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		o[name] = value
	}
	return o
}

func number(text string) int { return must(strconv.Atoi(cmp.Or(text, "0"))) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func mapped[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
