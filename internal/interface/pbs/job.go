package pbs

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"sluice/internal/interface/wrapper"
	"sluice/internal/workflow"
)

// A job is the record of a plain job, a whole array or an element.
type job struct {
	record
	array  record // of an element of OpenPBS
	handle workflow.Handle
	torque bool
}

// Substates of OpenPBS.
const (
	sentToNode = 41
	deleted    = 91
	finished   = 92
)

func (j job) isArray() bool { return !j.handle.Array && strings.Contains(j.name, "[]") }

// in reports whether the job's state is one of these letters.
func (j job) in(states string) bool { return strings.Contains(states, j.get("job_state")) }

func (j job) waiting() bool { return j.in("QHW") }

func (j job) over() bool { return j.in("FXC") || j.in("M") && j.number("substate") == finished }

// dying marks a job that runs on after a qdel.
func (j job) dying() bool { return j.in("R") && strings.Contains(j.get("comment"), "terminated by") }

// borrowed marks an element with no record of its own: all but its state is its array's.
func (j job) borrowed() bool { return j.handle.Array && !j.torque && !j.has("array_index") }

// forgotten marks a job that is over, of which the server does not know how.
func (j job) forgotten() bool { return j.over() && (j.borrowed() || j.in("M")) }

// holds has a letter for each hold on a waiting job or its array: u for the owner's.
func (j job) holds() string {
	holds := j.array.get("Hold_Types")
	if holds == "" || !j.borrowed() {
		holds += j.get("Hold_Types")
	}
	return strings.ReplaceAll(holds, "n", "")
}

// aboutOthers is what an array says once some of it has begun, in place of why the rest waits.
var aboutOthers = regexp.MustCompile(`^(Job Array Began|Subjob )`)

var lacksNodes = regexp.MustCompile(`ineligible state: (down|offline)|Not enough free nodes`)

// entry takes a state that it does not know as alive.
func (j job) entry() workflow.Entry {
	e := workflow.Entry{Handle: j.handle}
	switch {
	case j.over():
		e.Verdict = j.verdict()
	case j.waiting():
		holds, comment := j.holds(), j.comment()
		e.Held, e.Hopeless = strings.Contains(holds, "u"), strings.HasPrefix(comment, "Can Never Run")
		e.Stuck = strings.ContainsAny(holds, "uosp") || e.Hopeless || strings.Contains(comment, "Queue not started")
		e.LacksNodes = lacksNodes.MatchString(comment)
		switch {
		case strings.ContainsAny(holds, "osp"):
			e.Reason = strings.TrimSuffix("PBS holds it, and only an operator can release it: "+comment, ": ")
		case e.Held:
			e.Reason = "PBS says that its owner holds it"
		case j.in("W"):
			e.Reason = "PBS says that it waits for its start time"
		case comment != "" && !aboutOthers.MatchString(comment) && !strings.HasPrefix(comment, "Job held by"):
			e.Reason = "PBS says " + comment
		}
	case j.in("RE"):
		e.Started = j.torque || j.number("substate") != sentToNode // from which it may come back
	case j.in("SU"):
		e.Started, e.Reason = true, "PBS has suspended it"
	case j.in("M"):
		e.Reason = "PBS has moved it to " + j.get("queue")
	default:
		e.Reason = "PBS says that its state is " + j.get("job_state")
	}
	return e
}

func (j job) comment() string { return strings.ToValidUTF8(j.get("comment"), "?") }

// Negative exit statuses are the node's reasons. Any other means that the job could not start.
var (
	pbsEnds = map[int]workflow.Cause{
		-29: workflow.Timeout, -28: workflow.Timeout, -27: workflow.OutOfMemory, -26: workflow.OutOfMemory,
		-25: workflow.Signal, -24: workflow.Signal, -19: workflow.Signal,
		-4: workflow.NodeFailure, -11: workflow.NodeFailure, -14: workflow.NodeFailure, -18: workflow.NodeFailure,
		-20: workflow.NodeFailure, -30: workflow.NodeFailure,
	}
	torqueEnds = map[int]workflow.Cause{-12: workflow.Timeout, -11: workflow.Timeout, -10: workflow.OutOfMemory, -4: workflow.NodeFailure}
)

func (j job) verdict() workflow.Outcome {
	const bySignal, sigkill = 256, 9
	ends := pbsEnds
	if j.torque {
		ends = torqueEnds
	}
	status, noStatus := strconv.Atoi(cmp.Or(j.get("Exit_status"), j.get("exit_status")))
	cause, detail := ends[status], strings.TrimSuffix(fmt.Sprintf("PBS gave it the exit status %d: %s", status, j.comment()), ": ")
	switch {
	case noStatus == nil && status == 0:
		return workflow.Outcome{Cause: workflow.Success}
	case cause == workflow.Timeout || cause == workflow.OutOfMemory:
		return workflow.Outcome{Cause: cause}
	case j.torque && noStatus != nil, !j.torque && j.number("substate") == deleted && cause != workflow.NodeFailure:
		return workflow.Outcome{Cause: workflow.Cancellation}
	case noStatus != nil && j.has("run_count"):
		return workflow.Outcome{Cause: workflow.NodeFailure, Detail: "PBS ended it without an exit status"}
	case noStatus != nil:
		return workflow.Outcome{Cause: workflow.Rejection, Detail: strings.TrimSuffix("PBS dropped it: "+j.comment(), ": ")}
	case cause == workflow.Signal:
		return workflow.Outcome{Cause: cause, Code: sigkill, Detail: detail}
	case status < 0:
		return workflow.Outcome{Cause: cmp.Or(cause, workflow.CannotStart), Detail: detail}
	case status > bySignal:
		return workflow.Outcome{Cause: workflow.Signal, Code: int32(status - bySignal)}
	}
	return wrapper.Exited(status)
}
