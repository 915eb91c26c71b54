package pbs

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// resources is a job's -l options. All its chunks are alike.
type resources struct {
	list                 map[string]string
	chunks, cores, ranks int
	memory               int64 // of a chunk
	scatter              bool
	walltime             time.Duration
}

var (
	sizePattern = regexp.MustCompile(`^(?i)(\d+)([kmgtp]?)b?$`)
	timePattern = regexp.MustCompile(`^(?:(?:(\d+):)?(\d+):)?(\d+)$`)
)

func parseSize(text string) (bytes int64, ok bool) {
	m := sizePattern.FindStringSubmatch(strings.ToLower(text))
	if m == nil {
		return 0, false
	}
	bytes, err := strconv.ParseInt(m[1], 10, 64)
	return bytes << (10 * strings.Index(" kmgtp", m[2])), err == nil
}

func parseTime(text string) (time.Duration, error) {
	m := timePattern.FindStringSubmatch(text)
	if m == nil {
		return 0, strconv.ErrSyntax
	}
	return time.ParseDuration(fmt.Sprintf("0%sh0%sm%ss", m[1], m[2], m[3]))
}

func clock(d time.Duration) string {
	seconds := int(d.Seconds())
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// parseResources returns the name of the resource that it refuses, if any.
func (s *Server) parseResources(lists []string) (r resources, culprit string, why *refusal) {
	r = resources{list: map[string]string{}, chunks: 1, cores: 1, ranks: 1}
	for _, list := range lists {
		for item := range strings.SplitSeq(list, ",") {
			name, value, _ := strings.Cut(item, "=")
			r.list[name] = value
		}
	}
	_, selects := r.list["select"]
	_, places := r.list["place"]
	for _, name := range slices.Sorted(maps.Keys(r.list)) {
		switch value := r.list[name]; {
		case s.Torque && name == "select": // known, and ignored
		case (selects || places) && !s.Torque && name == "nodes":
			return r, "", mixedNodes
		case selects && !s.Torque && (name == "mem" || name == "ncpus"):
			return r, name, mixedResources
		case name == "select", name == "nodes":
			culprit, why = r.setChunks(name, value)
		case name == "walltime", name == "mem", name == "ncpus", name == "place" && !s.Torque:
			culprit, why = "Resource_List."+name, r.set(name, value)
		default:
			culprit, why = "Resource_List."+name, unknownResource
		}
		if why != nil {
			return r, culprit, why
		}
	}
	if r.list["nodes"] != "" {
		r.scatter, r.memory = true, r.memory/int64(r.chunks) // mem is then for the whole job
	}
	if r.walltime > 0 {
		r.list["walltime"] = clock(r.walltime)
	}
	r.list["nodect"] = strconv.Itoa(r.chunks)
	if !s.Torque {
		r.list["ncpus"] = strconv.Itoa(r.chunks * r.cores)
		r.list["select"] = cmp.Or(r.list["select"], fmt.Sprint(r.chunks, ":ncpus=", r.cores))
		r.list["place"] = cmp.Or(r.list["place"], "free")
	}
	return r, "", nil
}

func (r *resources) setChunks(form, value string) (culprit string, why *refusal) {
	known := map[string][]string{"select": {"ncpus", "mem", "mpiprocs", "ompthreads"}, "nodes": {"ppn"}}[form]
	for i, item := range strings.Split(value, ":") {
		name, amount, named := strings.Cut(item, "=")
		if i == 0 && !named {
			name, amount = "chunks", item
		} else if !slices.Contains(known, name) {
			return name, unknownResource
		}
		if why := r.set(name, amount); why != nil {
			return "", why
		}
	}
	return "", nil
}

var placePattern = regexp.MustCompile(`^((free|pack|v?scatter|excl|exclhost|shared)(:|$))+$`)

func (r *resources) set(name, value string) *refusal {
	count, err := strconv.Atoi(value)
	ok := err == nil && count > 0
	switch name {
	case "chunks":
		r.chunks = count
	case "ncpus":
		r.cores = count
	case "mpiprocs":
		r.ranks = count
	case "ppn":
		r.cores, r.ranks = count, count
	case "mem":
		r.memory, ok = parseSize(value)
	case "place":
		r.scatter, ok = strings.Contains(value, "scatter"), placePattern.MatchString(value)
	case "walltime":
		r.walltime, err = parseTime(value)
		ok = err == nil
	}
	if !ok {
		return illegalValue
	}
	return nil
}
