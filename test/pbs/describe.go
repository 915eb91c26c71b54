package pbs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// state returns a job's letter and substate.
func (s *Server) state(j *job) (string, int) {
	switch {
	case j.phase == over && s.Torque:
		return "C", 59
	case j.phase == over:
		letter, substate := "F", 92
		if j.array != nil && j.array.phase != over {
			letter = "X"
		}
		if j.doom == deleted || j.doom == nodeLost {
			substate = 91
		} else if j.exit != nil && *j.exit != 0 {
			substate = 93
		}
		return letter, substate
	case j.phase == running && j.elements == nil:
		return "R", 42
	case j.held() && (j.array == nil || s.Torque):
		return "H", 20
	case j.phase == running:
		return dialect(s, "B", "R"), 70
	}
	return "Q", 10
}

func (s *Server) describe(j *job, history bool) record {
	id, comment, queue := j.id, j.comment, j.queue
	letter, substate := s.state(j)
	// A subjob that has no record of its own shows that of its array, exit status and all.
	borrowed := j.array != nil && !s.Torque && (j.runs == 0 || j.phase == over && !s.History)
	switch {
	case j.away && history:
		letter, queue, comment = "M", queue+"@peer", `Job has been moved to "`+queue+`@peer"`
		substate = map[bool]int{false: 94, true: 92}[j.phase == over]
	case borrowed && j.phase == over:
		_, substate = s.state(j.array)
		comment = "Subjob finished"
	case borrowed:
		comment = j.array.comment
	case j.doom == deleted:
		comment += " and terminated by " + s.user + "@" + s.Name
	case j.phase == over:
		comment += map[bool]string{false: " and failed", true: " and finished"}[substate == 92]
	}
	if borrowed {
		j = j.array
	}
	here := !j.away || !history
	r := record{id: id}
	r.add("Job_Name", j.name)
	r.add("Job_Owner", s.user+"@"+s.Name)
	r.addIf(j.runs > 0, "resources_used.walltime", clock(time.Since(j.started)))
	r.add("job_state", letter)
	r.add("queue", queue)
	r.add("server", s.Name)
	r.add("Account_Name", j.account)
	r.add("ctime", j.created.Format(time.ANSIC))
	r.add("Error_Path", s.Name+":"+s.outputPath(j, "e"))
	r.addIf(j.runs > 0 && here, "exec_host", j.eachHost(dialect(s, "%s/0*%d", "%s/%d")))
	r.addIf(j.runs > 0 && here && !s.Torque, "exec_vnode", j.eachHost("(%s:ncpus=%d)"))
	r.addIf(j.array == nil || s.Torque, "Hold_Types", j.holdTypes())
	r.add("Join_Path", j.join)
	r.add("Keep_Files", j.keep)
	r.add("Output_Path", s.Name+":"+s.outputPath(j, "o"))
	r.add("Priority", fmt.Sprint(j.priority))
	r.add("Rerunable", truth(j.rerunnable))
	for _, name := range slices.Sorted(maps.Keys(j.list)) {
		r.add("Resource_List."+name, j.list[name])
	}
	r.addIf(!j.started.IsZero() && here, dialect(s, "stime", "start_time"), j.started.Format(time.ANSIC))
	r.addIf(!s.Torque, "substate", fmt.Sprint(substate)) // which Torque shows only to managers
	r.add("Variable_List", strings.Join(j.variables, ","))
	r.add("comment", comment)
	r.addIf(j.runs > 0 && here, dialect(s, "run_count", "start_count"), fmt.Sprint(j.runs))
	if j.exit != nil && here && (!s.Torque || j.elements == nil) {
		r.add(dialect(s, "Exit_status", "exit_status"), fmt.Sprint(*j.exit))
	}
	r.add(dialect(s, "Submit_arguments", "submit_args"), j.arguments)
	if j.array != nil {
		r.addIf(!s.Torque, "array_id", j.array.id)
		r.add(dialect(s, "array_index", "job_array_id"), fmt.Sprint(j.index))
	} else if j.elements != nil && !borrowed {
		r.addIf(!s.Torque, "array", "True")
		r.add(dialect(s, "array_indices_submitted", "job_array_request"), j.indices)
		r.addIf(!s.Torque, "array_indices_remaining", j.remaining())
	}
	return r
}

func (j *job) holdTypes() string {
	return cmp.Or(map[bool]string{true: "u"}[j.userHold]+map[bool]string{true: "s"}[j.systemHold], "n")
}

// remaining lists an array's queued elements, as in 1,4-8.
func (j *job) remaining() string {
	var spans []string
	first, previous := 0, -2
	for _, e := range j.elements {
		if e.phase != queued {
			continue
		}
		if e.index == previous+1 {
			spans[len(spans)-1] = fmt.Sprint(first, "-", e.index)
		} else {
			first, spans = e.index, append(spans, fmt.Sprint(e.index))
		}
		previous = e.index
	}
	return cmp.Or(strings.Join(spans, ","), "-")
}
