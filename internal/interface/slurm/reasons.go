package slurm

import (
	"os"
	"regexp"
	"strings"

	"sluice/internal/workflow"
)

// obstacles are the reasons for which a job waits until somebody acts. Those about
// nodes that are down or drained are not among them: Slurm gives the same texts
// when nodes are only reserved, or when one is down and the rest are busy.
var obstacles = []struct {
	pattern        *regexp.Regexp
	held, hopeless bool
	remedy         string
}{
	{pattern: regexp.MustCompile(`^JobHeldUser|requeued.(in.)?held|^REQUEUE_HOLD|^SPECIAL_EXIT`), held: true,
		remedy: "scontrol release lifts the hold"},
	{pattern: regexp.MustCompile(`^JobHeldAdmin|^JobHoldMaxRequeue`),
		remedy: "only an administrator can lift the hold"},
	{pattern: regexp.MustCompile(`Max\w*Per(Job|Node)($|Limit)|^MaxMemPerLimit|^QOSMin|^Partition(Time|Node)Limit|^BadConstraints`), hopeless: true,
		remedy: "ask for what the limits allow, or use another queue"},
	{pattern: regexp.MustCompile(`^Partition(Down|Inactive|Config)`),
		remedy: "use another queue, or ask an administrator"},
	{pattern: regexp.MustCompile(`^Invalid(Account|QOS)|^(Account|QOS)NotAllowed|not.permitted.to.use`),
		remedy: "use another account, QOS or queue"},
	{pattern: regexp.MustCompile(`^(Assoc|QOS)Grp(Wall|(CPU|Mem|Memory|Node|Energy|GRES|License|BB|Billing|Unknown)Minutes)`),
		remedy: "the allocation is used up, so ask for more or use another account"},
	{pattern: regexp.MustCompile(`^Reservation(Deleted|Invalid|.*was.deleted)|^RESV_DEL_HOLD|^DependencyNeverSatisfied`),
		remedy: "what it needs is gone, so cancel it"},
}

var lacksNodes = regexp.MustCompile(`^ReqNodeNotAvail|^NodeDown|are.DOWN,.DRAINED`)

// queued describes a job that waits for a reason of Slurm's.
func queued(reason string) workflow.Entry {
	if reason == "None" || reason == "" {
		return workflow.Entry{}
	}
	text := "Slurm says " + strings.ToValidUTF8(reason, "?")
	if reason == "JobHeldAdmin" && os.Getuid() == 0 { // as root's own holds are called
		reason = "JobHeldUser"
	}
	for _, o := range obstacles {
		if o.pattern.MatchString(reason) {
			return workflow.Entry{Reason: text + "; " + o.remedy, Stuck: true, Held: o.held, Hopeless: o.hopeless}
		}
	}
	return workflow.Entry{Reason: text, LacksNodes: lacksNodes.MatchString(reason)}
}
