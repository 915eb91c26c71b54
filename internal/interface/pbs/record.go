package pbs

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A record is one job, queue, server or node, as PBS prints it in full. Its JSON is
// of no use: one odd character in any job makes all of that invalid.
type record struct {
	name       string
	attributes map[string]string
}

func (r record) get(attribute string) string { return r.attributes[attribute] }

func (r record) has(attribute string) bool { return r.get(attribute) != "" }

func (r record) number(attribute string) int {
	n, _ := strconv.Atoi(r.get(attribute))
	return n
}

// The lines that begin records.
var (
	jobHeading    = regexp.MustCompile(`^Job Id: (\d\S*)\s*$`)
	queueHeading  = regexp.MustCompile(`^Queue: (\S+)\s*$`)
	serverHeading = regexp.MustCompile(`^Server: (\S+)\s*$`)
	nodeHeading   = regexp.MustCompile(`^(\S+)$`)
)

// parseRecords skips what is neither heading nor attribute: banners, and the pieces
// into which qstat breaks a value that is not ASCII.
func parseRecords(out string, heading *regexp.Regexp) (records []record) {
	for line := range strings.SplitSeq(strings.ReplaceAll(out, "\n\t", ""), "\n") {
		if !strings.HasPrefix(line, "    ") {
			if m := heading.FindStringSubmatch(line); m != nil {
				records = append(records, record{m[1], map[string]string{}})
			}
		} else if name, value, ok := strings.Cut(strings.TrimSpace(line), " = "); ok && records != nil {
			if last := records[len(records)-1]; !last.has(name) {
				last.attributes[name] = value
			}
		}
	}
	return records
}

func (c Cluster) query(ctx context.Context, heading, harmless *regexp.Regexp, name string, args ...string) ([]record, error) {
	out, _, err := c.run(ctx, harmless, name, args...)
	records := parseRecords(out, heading)
	// A blank line ends each record.
	if err == nil && records != nil && !strings.Contains(out[strings.LastIndex(out, "\n    ")+1:], "\n\n") {
		err = fmt.Errorf("the answer of %s was cut short", name)
	}
	return records, err
}

func (c Cluster) server(ctx context.Context) (record, error) {
	servers, err := c.query(ctx, serverHeading, nil, "qstat", "-B", "-f")
	if err != nil {
		return record{}, err
	} else if len(servers) == 0 {
		return record{}, errors.New("qstat -B did not describe a server")
	}
	return servers[0], nil
}
