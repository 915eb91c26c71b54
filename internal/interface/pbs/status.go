package pbs

import (
	"cmp"
	"context"
	"fmt"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/internal/workflow"
)

// List returns what the server knows of the followed submissions, in at most three
// commands of one connection each.
func (c Cluster) List(ctx context.Context, followed []workflow.Handle) ([]workflow.Entry, error) {
	jobs, err := c.survey(ctx, followed)
	return entriesOf(jobs), err
}

func entriesOf(jobs []job) (entries []workflow.Entry) {
	running := map[string]bool{}
	for _, j := range jobs {
		running[j.handle.BatchID] = running[j.handle.BatchID] || j.in("R")
	}
	for _, j := range jobs {
		if !j.isArray() && !j.forgotten() {
			entry := j.entry()
			entry.LacksNodes = entry.LacksNodes || j.in("Q") && !running[j.handle.BatchID] && aboutOthers.MatchString(j.comment())
			entries = append(entries, entry)
		}
	}
	return entries
}

// Account asks for each submission alone, since only then does qstat follow one that has
// moved to another server. Where PBS keeps a history, List has it.
func (c Cluster) Account(ctx context.Context, submissions []workflow.Handle, _ time.Time) (entries []workflow.Entry, err error) {
	f, owner, err := c.asker(ctx)
	for i := 0; i < len(submissions) && err == nil; i++ {
		h := submissions[i]
		records, failure := c.query(ctx, jobHeading, nil, "qstat", "-f", map[bool]string{false: "-w", true: "-1"}[f.torque], "-t", h.BatchID)
		var jobs []job
		switch jobs, err = f.jobs(records, tokensOf(submissions), owner); {
		case failure == nil:
			entries = append(entries, entriesOf(jobs)...)
		case gone.MatchString(failure.Error()):
			entries = append(entries, workflow.Entry{Handle: h, Denied: true})
		default: // a silent peer should not spoil the listing of the rest
			entries = append(entries, workflow.Entry{Handle: h, Reason: "it may be on a server that does not answer: " + failure.Error()})
		}
	}
	return entries, err
}

// asker says who is asking which system. Without cgo, a name from LDAP is not to be had.
func (c Cluster) asker(ctx context.Context) (flavour, string, error) {
	f, err := c.flavour(ctx)
	name := cmp.Or(c.Env.Get("USER"), c.Env.Get("LOGNAME"))
	if me, unknown := user.Current(); unknown == nil {
		name = me.Username
	} else if name == "" {
		err = cmp.Or(err, unknown)
	}
	return f, name, err
}

// gone is what the commands say of a job that is over.
var gone = regexp.MustCompile(`Unknown (Job Id|Array ID)|Job has finished|Job not found|finished array subjob|nonexistent job id`)

// survey returns the user's own among the jobs, arrays and elements of submissions.
func (c Cluster) survey(ctx context.Context, submissions []workflow.Handle) ([]job, error) {
	f, owner, err := c.asker(ctx)
	if err != nil {
		return nil, err
	}
	var records []record
	if f.torque { // it would connect once for each id
		records, err = c.query(ctx, jobHeading, nil, "qstat", "-f", "-1", "-t", "-u", owner)
	} else {
		records, err = c.describe(ctx, submissions, owner)
	}
	if err != nil {
		return nil, err
	}
	return f.jobs(records, tokensOf(submissions), owner)
}

// describe names its jobs: a queue's listing would miss those that were routed or moved.
func (c Cluster) describe(ctx context.Context, submissions []workflow.Handle, owner string) ([]record, error) {
	server, err := c.server(ctx)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, h := range submissions {
		ids = append(ids, h.BatchID)
	}
	if slices.Contains(ids, "") {
		// Live jobs are enough, since one that has run has left its claim.
		live, _, err := c.run(ctx, nil, "qselect", "-u", owner)
		if err != nil {
			return nil, err
		}
		for _, m := range idLine.FindAllStringSubmatch(live, -1) {
			ids = append(ids, m[1])
		}
	}
	slices.Sort(ids)
	if ids = slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" }); len(ids) == 0 {
		return nil, nil
	}
	args := []string{"-f", "-w", "-t", "-E"}
	if server.get("job_history_enable") == "True" { // otherwise -x hides live jobs too
		args = append(args, "-x")
	}
	return c.query(ctx, jobHeading, gone, "qstat", append(args, ids...)...)
}

var elementID = regexp.MustCompile(`^(\d+)\[(\d+)\](.*)`)

func (f flavour) jobs(records []record, names tokenIndex, owner string) ([]job, error) {
	var jobs []job
	arrays := map[string]record{}
	for _, r := range records {
		if !r.has("job_state") || !r.has("Job_Name") {
			return nil, fmt.Errorf("qstat gave no name or state for %s", r.name)
		}
		j, name := job{record: r, torque: f.torque, handle: workflow.Handle{BatchID: r.name}}, r.get("Job_Name")
		if m := elementID.FindStringSubmatch(r.name); m != nil {
			j.handle.BatchID, j.handle.Array = m[1]+"[]"+m[3], true
			j.handle.Element, _ = strconv.Atoi(m[2])
			if j.array = arrays[j.handle.BatchID]; f.torque {
				name = strings.TrimSuffix(name, "-"+m[2])
			}
		} else if j.isArray() {
			arrays[r.name] = r
		}
		// Ids are reused, by other people too.
		if j.handle.Token = names.token(name); j.handle.Token != "" || strings.HasPrefix(r.get("Job_Owner"), owner+"@") {
			jobs = append(jobs, j)
		}
	}
	return jobs, nil
}
