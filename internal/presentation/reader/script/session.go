package script

import (
	"fmt"
	"path/filepath"
	"strings"

	"go.starlark.net/lib/math"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/presentation/reader/plaintext"
	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// A session is one run of a script.
type session struct {
	start
	files     language.Files
	thread    *starlark.Thread
	builtins  starlark.StringDict
	modules   map[string]starlark.StringDict // nil while one is being loaded
	inherited map[string]bool                // the variables of parameters, groups and the workflow
	matched   map[string]bool                // the paths that glob gave
	progress  *progress
	aborted   workflow.Problems

	root      *xmldoc.Element // with all but the tasks and groups
	described bool            // workflow() has been called
	params    map[string]string
	nodes     []*node // in the order made
	tasks     int
	shapes    map[string]*shape
	key       []byte // reused, to spare an allocation for each task
	lists     map[listKey]*list
}

// A call is the arguments of a primitive.
type call struct {
	name     string
	args     starlark.Tuple
	keywords []starlark.Tuple
}

func (c call) unpack(pairs ...any) error {
	return starlark.UnpackArgs(c.name, c.args, c.keywords, pairs...)
}

type primitive func(call) (starlark.Value, error)

// marker names a function that no script can.
const marker = "<statement>"

func newSession(first start, files language.Files, show func(string), progress *progress) *session {
	s := &session{
		start: first, files: files, progress: progress, root: &xmldoc.Element{Name: "workflow", Line: 1},
		modules: map[string]starlark.StringDict{}, inherited: map[string]bool{}, matched: map[string]bool{}, params: map[string]string{},
		shapes: map[string]*shape{}, lists: map[listKey]*list{}, builtins: starlark.StringDict{"math": math.Module},
	}
	s.thread = &starlark.Thread{Print: func(_ *starlark.Thread, text string) { show(text) }, Load: s.load}
	for name, p := range map[string]primitive{
		"workflow": s.workflow, "param": s.param, "hook": s.hook, "resources": s.resources,
		"task": s.task, "group": s.group, "sweep": s.sweep, "map": s.mapItems, "reduce": s.reduce, "after": s.after, "when": s.when,
		"succeeded": s.ofTasks, "failed": s.ofTasks, "ended": s.ofTasks, "started": s.ofTasks,
		"file": s.probe("path", "min_size", "min_age"), "time": s.probe("at"), "test": s.probe("command", "every", "timeout", "verbatim"),
		"all_of": s.combine("and"), "any_of": s.combine("or"), "not_": s.combine("not"), "at_least": s.combine("some"),
		"read_csv": s.readCSV, "read_json": s.readJSON, "read_lines": s.readLines, "glob": s.glob,
		"basename": ofPath(filepath.Base), "stem": ofPath(language.Stem), "pad": pad, "range": s.boundedRange, marker: s.mark,
	} {
		s.builtins[name] = starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
			return p(call{name, args, keywords})
		})
	}
	return s
}

func (s *session) run() (root *xmldoc.Element, problems workflow.Problems) {
	_, err := s.execute(s.File)
	if s.aborted != nil {
		return nil, s.aborted
	}
	if err == nil {
		s.progress.setLine(0)
		root, err = s.document()
	}
	if err != nil {
		return nil, s.explain(err)
	}
	return root, nil
}

// abort ends the script from where no error can be returned. Starlark may go on a little before it notices.
func (s *session) abort(cause string) {
	if s.aborted == nil {
		s.aborted = workflow.Problems{s.trace(&starlark.EvalError{Msg: cause, CallStack: s.thread.CallStack()})}
	}
	s.thread.Cancel(cause)
}

var dialect = &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}

func (s *session) execute(path string) (starlark.StringDict, error) {
	text, err := s.text(path)
	if err != nil {
		return nil, err
	}
	file, err := dialect.Parse(path, text, 0)
	if err != nil {
		return nil, err
	}
	s.prepare(file)
	program, err := starlark.FileProgram(file, s.builtins.Has)
	if err != nil {
		return nil, err
	}
	s.modules[filepath.Clean(path)] = nil
	globals, err := program.Init(s.thread, s.builtins)
	s.modules[filepath.Clean(path)] = globals
	return globals, err
}

func (s *session) load(thread *starlark.Thread, name string) (starlark.StringDict, error) {
	path, err := beside(thread.CallFrame(0).Pos.Filename(), name)
	globals, seen := s.modules[path]
	switch {
	case err != nil:
		return nil, err
	case !Is(path):
		return nil, fmt.Errorf("only a .star file can be loaded; read data with read_csv, read_json or read_lines")
	case !seen:
		return s.execute(path)
	case globals == nil:
		return nil, fmt.Errorf("the loads form a cycle; remove one of them")
	}
	return globals, nil
}

func (s *session) read(path string) ([]byte, error) {
	data, err := s.files.Read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %q: %w; paths are relative to the script", path, err)
	}
	return data, nil
}

func (s *session) text(path string) ([]byte, error) {
	data, err := s.read(path)
	if err != nil {
		return nil, err
	}
	return plaintext.Decode(path, data, nil)
}

// prepare puts a call of mark before every statement.
func (s *session) prepare(file *syntax.File) {
	var bodies []*[]syntax.Stmt
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.File:
			bodies = append(bodies, &n.Stmts)
		case *syntax.DefStmt:
			bodies = append(bodies, &n.Body)
		case *syntax.ForStmt:
			bodies = append(bodies, &n.Body)
		case *syntax.WhileStmt:
			bodies = append(bodies, &n.Body)
		case *syntax.IfStmt:
			bodies = append(bodies, &n.True, &n.False)
		}
		return true
	})
	for _, body := range bodies {
		var marked []syntax.Stmt
		for _, statement := range *body {
			at := syntax.Start(statement)
			mark := &syntax.CallExpr{Fn: &syntax.Ident{NamePos: at, Name: marker}, Lparen: at, Rparen: at}
			marked = append(marked, &syntax.ExprStmt{X: mark}, statement)
		}
		*body = marked
	}
}

func (s *session) mark(call) (starlark.Value, error) {
	if s.thread.CallStackDepth() > maxCalls {
		return nil, fmt.Errorf("calls are nested deeper than the limit of %d; look for a recursion that never ends", maxCalls)
	}
	s.progress.setLine(s.line())
	return starlark.None, nil
}

// line is the innermost one of the script itself, rather than of a file that it loads.
func (s *session) line() int {
	for depth := 1; depth < s.thread.CallStackDepth(); depth++ {
		if at := s.thread.CallFrame(depth).Pos; at.Filename() == s.File {
			return int(at.Line)
		}
	}
	return 0
}

// boundedRange refuses at once what would be stopped later.
func (s *session) boundedRange(c call) (starlark.Value, error) {
	numbers, err := starlark.Call(s.thread, starlark.Universe["range"], c.args, c.keywords)
	if err == nil && uint(starlark.Len(numbers)) > maxRange {
		err = fmt.Errorf("%s has more than the limit of %d numbers; leave heavy work to tasks", numbers, maxRange)
	}
	return numbers, err
}

// keyword spells an attribute's name as scripts do, and attribute does the reverse.
func keyword(attribute string) string { return strings.ReplaceAll(attribute, "-", "_") }
func attribute(keyword string) string { return strings.ReplaceAll(keyword, "_", "-") }
