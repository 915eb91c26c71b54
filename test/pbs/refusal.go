package pbs

import (
	"cmp"
	"slices"
	"strings"
)

// A refusal is one of the server's errors, with its exit code in each dialect.
type refusal struct {
	text        string
	pbs, torque int
	torqueText  string // if it differs
}

var (
	unknownJob      = &refusal{"Unknown Job Id", 153, 153, "Unknown Job Id Error"}
	unknownAttr     = &refusal{"Illegal attribute or resource value", 154, 154, "Undefined attribute"}
	invalidRequest  = &refusal{"Invalid request", 156, 156, ""}
	unauthorized    = &refusal{"Unauthorized Request ", 159, 159, ""}
	unknownSignal   = &refusal{"Unknown/illegal signal name", 165, 167, ""}
	illegalValue    = &refusal{"Illegal attribute or resource value", 166, 168, ""}
	badState        = &refusal{"Request invalid for state of job", 168, 170, ""}
	unknownQueue    = &refusal{"Unknown queue", 170, 172, ""}
	queueDisabled   = &refusal{"Queue is not enabled", 173, 175, ""}
	unknownResource = &refusal{"Unknown resource", 187, 189, "Unknown resource type"}
	overLimits      = &refusal{"Job violates queue and/or server resource limits", 188, 190, "Job exceeds queue resource limits"}
	queueFull       = &refusal{"Maximum number of jobs already in queue", 198, 200, ""}
	userFull        = &refusal{"would exceed queue generic's per-user limit", 38, 228, "Maximum number of jobs already in queue for user"}
	arrayTooLarge   = &refusal{"Array job exceeds server or queue size limit", 3, 168, ""}
	mixedResources  = &refusal{text: `"-lresource=" cannot be used with "select" or "place", resource is`, pbs: 5}
	mixedNodes      = &refusal{text: "Cannot be used with select or place: nodes", pbs: 6}
	finished        = &refusal{text: "Job has finished", pbs: 35}
	finishedSubjob  = &refusal{text: "Request invalid for finished array subjob", pbs: 55}
	noHistory       = &refusal{text: "PBS is not configured to maintain job history"} // 15104, a multiple of 256
)

// refuse reports an error, and what it is about.
func (c *call) refuse(r *refusal, subject string) {
	text := dialect(c.Server, r.text, cmp.Or(r.torqueText, r.text))
	switch name := c.request.Name; {
	case c.Torque && name == "qsub":
		c.fail(r.torque, "submit error (%s)", strings.TrimSpace(text+" "+subject))
	case c.Torque && r == unknownJob && slices.Contains([]string{"qhold", "qrls", "qmove", "qalter"}, name):
		c.code = r.torque // and no word
	case r == finished && name == "qstat":
		c.fail(r.pbs, "%s %s, use -x or -H to obtain historical job information", subject, text)
	case r == finished && name != "qdel", subject == "":
		c.fail(dialect(c.Server, r.pbs, r.torque), "%s", text)
	default:
		c.fail(dialect(c.Server, r.pbs, r.torque), "%s %s", text, subject)
	}
}
