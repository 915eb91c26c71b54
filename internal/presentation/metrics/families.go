// Package metrics shows an engine's metrics, or the totals of many, to Prometheus.
package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "sluice/api/sluice/v1"
)

type kind uint8

const (
	gauge kind = iota
	counter
	histogram
)

// A family is one field of pb.Metrics. If it has a label, the names of that field's
// own fields are the label's values, so no engine can add one.
type family struct {
	field             protoreflect.Name
	kind              kind
	name, label, help string
}

var families = []family{
	{"runs", gauge, "sluice_runs", "state", "Runs that have not ended."},
	{"jobs", gauge, "sluice_jobs", "state", "Jobs of the runs that have not ended."},
	{"waiting_jobs", gauge, "sluice_waiting_jobs", "reason", "Jobs that are waiting, ready, queued or paused, by what they wait for."},
	{"runs_ended", counter, "sluice_runs_ended_total", "state", "Runs that have ended."},
	{"attempts", counter, "sluice_attempts_total", "outcome", "Attempts of jobs, by their final outcome."},
	{"ready_wait", histogram, "sluice_ready_wait_seconds", "route", "Time from a job being ready to its being chosen to go."},
	{"dispatch_latency", histogram, "sluice_dispatch_latency_seconds", "route", "Time from a job being chosen to its start under a worker, or its acceptance by a batch system."},
	{"queue_wait", histogram, "sluice_queue_wait_seconds", "kind", "Time from the submission of a batch job to its start."},
	{"batch_commands", histogram, "sluice_batch_command_seconds", "operation", "Time that a batch system's commands took."},
	{"batch_command_errors", counter, "sluice_batch_command_errors_total", "operation", "Operations on a batch system that failed."},
	{"commits", histogram, "sluice_commit_seconds", "", "Time that it took to save the progress of runs."},
	{"commit_errors", counter, "sluice_commit_errors_total", "", "Saves that failed."},
	{"cannot_save", gauge, "sluice_engines_unable_to_save", "", "Engines whose last save failed, and which start nothing new."},
	{"pilots", gauge, "sluice_pilots", "state", "Pilots that a batch system has."},
	{"pilot_cores", gauge, "sluice_pilot_cores", "state", "Cores of the pilots whose workers are in touch."},
	{"pilot_allocated_core_seconds", counter, "sluice_pilot_allocated_core_seconds_total", "", "Time for which pilots have run, times their cores."},
	{"pilot_used_core_seconds", counter, "sluice_pilot_used_core_seconds_total", "", "Time for which jobs have run in pilots, times their cores."},
}

// A series is a family with one value of its label.
type series struct {
	*family
	desc *prometheus.Desc
	path []protoreflect.FieldDescriptor
}

var allSeries = sync.OnceValue(func() (all []series) {
	for i := range families {
		f := &families[i]
		field := new(pb.Metrics).ProtoReflect().Descriptor().Fields().ByName(f.field)
		if f.label == "" {
			all = append(all, series{f, prometheus.NewDesc(f.name, f.help, nil, nil), []protoreflect.FieldDescriptor{field}})
			continue
		}
		values := field.Message().Fields()
		for v := range values.Len() {
			desc := prometheus.NewDesc(f.name, f.help, nil, prometheus.Labels{f.label: string(values.Get(v).Name())})
			all = append(all, series{f, desc, []protoreflect.FieldDescriptor{field, values.Get(v)}})
		}
	}
	return all
})
