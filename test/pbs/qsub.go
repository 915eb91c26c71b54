package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
)

const (
	pbsSubmitOptions    = "A:c:C:e:fhj:J:k:l:m:M:N:o:p:P:q:r:S:v:VW:"
	torqueSubmitOptions = "A:C:d:e:fhj:k:l:m:M:N:o:p:q:r:S:t:v:VW:"
	maxArraySize        = 10000
)

func (c *call) qsub() {
	flags, operands, ok := c.options(pbsSubmitOptions, torqueSubmitOptions)
	if !ok {
		return
	}
	if len(operands) > 1 {
		c.usage("a script takes no arguments")
		return
	}
	name, script, err := c.readScript(operands)
	if err != nil {
		c.fail(1, "script file:: %v", err)
		return
	}
	o, err := c.withDirectives(flags, string(script))
	if !o.has('N') {
		o['N'] = []string{name}
	}
	if err = cmp.Or(err, c.checkValues(o)); err != nil {
		c.usage(err.Error())
		return
	}
	r := c.newRequest(o, script)
	if r.variables, ok = c.variables(o, r.queue); !ok {
		c.fail(1, "cannot send environment with the job")
		return
	}
	if !c.connect() {
		return
	}
	// Without -f, a background copy of qsub sees the submission through. Torque has none.
	if _, err := c.ask(false); err != nil && (o.has('f') || c.Torque) {
		return
	}
	c.submit(r, o)
}

func (c *call) submit(r request, o options) {
	indices := parseIndices(r.indices)
	var culprit string
	var why *refusal
	if r.resources, culprit, why = c.parseResources(o['l']); why == nil {
		r.queue, why = c.admit(r.queue, r.resources, max(1, len(indices)))
	}
	switch {
	case slices.ContainsFunc(o['W'], func(w string) bool { return !strings.HasPrefix(w, "umask=") && !strings.HasPrefix(w, "group_list=") }):
		c.refuse(unknownAttr, "")
	case len(indices) > maxArraySize:
		c.refuse(arrayTooLarge, "")
	case why != nil:
		c.refuse(why, culprit)
	case o.has('f') && c.Torque:
		c.usage("-f would make the job fault tolerant, which is not modelled")
	default:
		fmt.Fprintln(&c.stdout, c.enqueue(r, indices).id)
	}
}

func (c *call) readScript(operands []string) (name string, script []byte, err error) {
	if len(operands) == 0 || operands[0] == "-" {
		script, err = c.ask(true)
		return "STDIN", script, err
	}
	script, err = os.ReadFile(c.absolute(operands[0]))
	return filepath.Base(operands[0]), script, err
}

func (c *call) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return c.request.Dir + "/" + path
}

// withDirectives puts the options in a script's head before those of the command line, which so win.
func (c *call) withDirectives(flags options, script string) (options, error) {
	o, prefix := options{}, "#PBS"
	if flags.has('C') {
		prefix = flags.last('C')
	} else if own, set := c.getenv("PBS_DPREFIX"); set {
		prefix = own
	}
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if directive, ok := strings.CutPrefix(line, prefix); ok && prefix != "" {
			words, err := shellquote.Split(directive)
			if err == nil {
				words, err = o.parse(dialect(c.Server, pbsSubmitOptions, torqueSubmitOptions), words)
			}
			if err != nil || len(words) > 0 {
				return o, errors.Join(err, errors.New("directive error: "+directive))
			}
		} else if line != "" && line[0] != '#' {
			break
		}
	}
	for letter, values := range flags {
		o[letter] = append(o[letter], values...)
	}
	return o, nil
}

var (
	pbsName    = regexp.MustCompile(`^[-+.\w]{1,230}$`)
	shortName  = regexp.MustCompile(`^[A-Za-z][!-~]{0,14}$`)
	torqueName = regexp.MustCompile(`^[!-~]{1,256}$`)
	pbsPath    = regexp.MustCompile(`^([-.\w]+:)?[ -9;-~]+$`)
	pbsValues  = map[byte]*regexp.Regexp{
		'c': regexp.MustCompile(`^([nsu]|[cw](=\d+)?)$`),
		'o': pbsPath, 'e': pbsPath, 'J': regexp.MustCompile(`^\d+-\d+(:\d+)?$`), 'k': regexp.MustCompile(`^(n|[oed]+)$`),
	}
	torqueValues = map[byte]*regexp.Regexp{'t': regexp.MustCompile(`^[-\d,]+$`), 'k': regexp.MustCompile(`^(n|[oe]+)$`)}
	commonValues = map[byte]*regexp.Regexp{
		'j': regexp.MustCompile(`^(oe|eo|n)$`), 'r': regexp.MustCompile(`^[yn]$`), 'm': regexp.MustCompile(`^(n|[abe]+)$`),
	}
)

func (s *Server) checkValues(o options) error {
	for letter := range o {
		value := o.last(letter)
		pattern := cmp.Or(commonValues[letter], dialect(s, pbsValues, torqueValues)[letter])
		legal := pattern == nil || pattern.MatchString(value)
		switch letter {
		case 'N':
			legal = dialect(s, pbsName, torqueName).MatchString(value) && (!s.ShortNames || shortName.MatchString(value))
		case 'p':
			priority, err := strconv.Atoi(value)
			legal = err == nil && priority >= -1024 && priority <= 1023
		case 'J':
			span, _, _ := strings.Cut(value, ":")
			legal = legal && len(parseIndices(span)) > 1
		}
		if !legal {
			return fmt.Errorf("illegal -%c value", letter)
		}
	}
	if o.has('J') && o.last('r') == "n" {
		return errors.New(" cannot submit non-rerunable Array Job")
	}
	return nil
}

func (c *call) newRequest(o options, script []byte) request {
	priority, _ := strconv.Atoi(o.last('p'))
	output := func(letter byte) string {
		path := cmp.Or(o.last(letter), "*") // for the default name
		if _, local, ok := strings.Cut(path, ":"); ok {
			path = local
		}
		return c.absolute(path)
	}
	return request{
		name: o.last('N'), queue: cmp.Or(o.last('q'), defaultQueue), account: o.last('A'), arguments: strings.Join(c.request.Args, " "),
		indices: o.last('J') + o.last('t'), script: script, shell: o.last('S'), workdir: o.last('d'),
		stdout: output('o'), stderr: output('e'), join: cmp.Or(o.last('j'), "n"), keep: cmp.Or(o.last('k'), "n"),
		priority: priority, rerunnable: o.last('r') != "n", userHold: o.has('h'), created: time.Now(),
	}
}

// variables are those sent with a job. In OpenPBS 23.06, -V sends nothing.
func (c *call) variables(o options, queue string) (variables []string, ok bool) {
	for _, name := range []string{"HOME", "LANG", "LOGNAME", "PATH", "SHELL"} {
		if value, set := c.getenv(name); set {
			variables = append(variables, "PBS_O_"+name+"="+value)
		}
	}
	variables = append(variables, "PBS_O_WORKDIR="+c.request.Dir, "PBS_O_QUEUE="+queue, "PBS_O_HOST="+c.Name)
	if o.has('V') && c.Torque {
		variables = append(variables, c.request.Env...)
	}
	for item := range strings.FieldsFuncSeq(o.last('v'), func(r rune) bool { return r == ',' }) {
		if !strings.Contains(item, "=") {
			value, set := c.getenv(item)
			if !set {
				return nil, false
			}
			item += "=" + value
		}
		variables = append(variables, strings.ReplaceAll(item, `\`, `\\`))
	}
	return variables, true
}
