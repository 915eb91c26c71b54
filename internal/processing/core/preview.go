package core

import (
	"iter"
	"math"

	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

// Preview yields what a new run would hand to its site if every job succeeded, every
// condition held and no limit applied, wave by wave, and whether it would be packed instead.
// On the local site each holds one task.
func Preview(record workflow.Run, spec *workflow.Spec) iter.Seq2[workflow.Submission, bool] {
	return func(yield func(workflow.Submission, bool) bool) {
		w, unlimited, local := *spec.Workflow, *spec, spec.Site.Kind == workflow.Local
		w.Groups, unlimited.Workflow = make([]workflow.Group, len(w.Groups)), &w
		w.Jobs, w.Conditions = graph.Unconditional(spec.Workflow), nil
		r, limit := NewRun(record, &unlimited, workflow.Progress{}), defaultMaxArray
		if local {
			limit = 1
		}
		for {
			var wave []workflow.JobIndex
			for _, l := range append(r.pooled, r.direct) {
				for l.jobs.len() > 0 {
					jobs := r.takeArray(l, limit, math.MinInt64)
					if wave = append(wave, jobs...); !yield(r.submission(workflow.Token(record.ID), jobs), l != r.direct && !local) {
						return
					}
				}
			}
			if wave == nil {
				return
			}
			for _, j := range wave {
				r.satisfy(workflow.JobNode(j), func(child workflow.JobIndex) { r.jobs[child].State = r.enqueue(child) })
			}
		}
	}
}
