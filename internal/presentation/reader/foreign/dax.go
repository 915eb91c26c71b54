package foreign

import (
	"cmp"
	_ "embed"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"

	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// subworkflow runs the file $1 within the job's own cores.
//
//go:embed subworkflow.sh
var subworkflow string

// DAX translates the <adag> of a Pegasus DAX document, version 2.1 to 3.6.
func DAX(file string, adag *xmldoc.Element) (*xmldoc.Element, workflow.Problems) {
	d := dax{
		graph:       graph{file: file, name: adag.Get("name"), line: adag.Line},
		executables: map[transformation]*xmldoc.Element{},
		replicas:    map[string]*xmldoc.Element{},
	}
	for _, e := range adag.Children {
		switch e.Name {
		case "executable":
			if key := transformationOf(e); localPath(d.executables[key]) == "" {
				d.executables[key] = e
			}
		case "file":
			d.replicas[fileName(e)] = e
		}
	}
	for _, e := range adag.Children {
		switch e.Name {
		case "job", "dax", "dag":
			d.tasks = append(d.tasks, d.task(e))
		case "child":
			for _, parent := range e.Children {
				if parent.Name == "parent" {
					d.edges = append(d.edges, edge{parent.Get("ref"), e.Get("ref"), parent.Line})
				}
			}
		}
	}
	return d.document()
}

type dax struct {
	graph
	executables map[transformation]*xmldoc.Element
	replicas    map[string]*xmldoc.Element
}

type transformation struct{ namespace, name, version string }

func transformationOf(e *xmldoc.Element) transformation {
	return transformation{e.Get("namespace"), e.Get("name"), cmp.Or(e.Get("version"), "1.0")}
}

func (d *dax) task(e *xmldoc.Element) task {
	t := task{id: e.Get("id"), line: e.Line, runtime: e.Get("runtime")}
	switch e.Name {
	case "dax":
		path := cmp.Or(localPath(d.replicas[fileName(e)]), fileName(e))
		if !filepath.IsAbs(path) {
			if path = filepath.Join(filepath.Dir(d.file), path); strings.HasPrefix(path, "-") {
				path = "./" + path
			}
		}
		t.command = "set -- " + workflow.Quote(path) + "\n" + subworkflow
	case "dag":
		t.command = failing(fileName(e) + " is an HTCondor DAG, which Sluice cannot run")
	default:
		executable := d.executables[transformationOf(e)]
		t.command = daxCommand(cmp.Or(localPath(executable), e.Get("name")), e)
		if executable != nil {
			applyProfiles(&t, executable)
		}
	}
	applyProfiles(&t, e)
	return t
}

func daxCommand(program string, job *xmldoc.Element) string {
	if program == "" {
		return failing("the job names no executable")
	}
	words := []string{workflow.Quote(program)}
	var redirections []string
	targets := map[string]string{}
	for _, e := range job.Children {
		switch e.Name {
		case "argument":
			words = append(words, quoteAll(arguments(e))...)
		case "stdin", "stdout", "stderr":
			targets[e.Name] = fileName(e)
		}
	}
	for _, stream := range [][2]string{{"stdin", "<"}, {"stdout", ">"}, {"stderr", "2>"}} {
		switch target := targets[stream[0]]; {
		case target == "":
		case stream[0] == "stderr" && target == targets["stdout"]:
			redirections = append(redirections, "2>&1")
		default:
			redirections = append(redirections, stream[1], workflow.Quote(target))
		}
	}
	return strings.Join(append(words, redirections...), " ")
}

// arguments splits at spaces outside quotes, but never within a file's name.
func arguments(argument *xmldoc.Element) []string {
	const placeholder = "\x00" // XML cannot hold it
	runs := []string{argument.Text}
	for _, file := range argument.Children {
		runs = append(runs, file.Tail)
	}
	line := strings.Join(runs, placeholder)
	words, err := shellquote.Split(line)
	if err != nil { // a lone quote is text
		words = strings.Fields(line)
	}
	files := argument.Children
	for i, word := range words {
		parts := strings.Split(word, placeholder)
		for p := 1; p < len(parts); p++ {
			parts[p], files = fileName(files[0])+parts[p], files[1:]
		}
		words[i] = strings.Join(parts, "")
	}
	return words
}

func applyProfiles(t *task, owner *xmldoc.Element) {
	for _, profile := range owner.Children {
		if profile.Name != "profile" {
			continue
		}
		namespace, key := strings.ToLower(profile.Get("namespace")), profile.Get("key")
		value := []string{profile.Text}
		for _, file := range profile.Children {
			value = append(value, fileName(file), file.Tail)
		}
		switch text := strings.TrimSpace(strings.Join(value, "")); namespace + "." + strings.ToLower(key) {
		case "pegasus.cores", "condor.request_cpus", "globus.count":
			t.cores = text
		default:
			if namespace == "env" {
				t.env = append(t.env, workflow.Var{Name: key, Value: text})
			}
		}
	}
}

// fileName reads the attribute that DAX 2 calls file and DAX 3 mostly calls name.
func fileName(e *xmldoc.Element) string { return cmp.Or(e.Get("file"), e.Get("name")) }

// localPath is the first place on this machine that a catalogue entry gives, or "".
func localPath(entry *xmldoc.Element) string {
	if entry == nil {
		return ""
	}
	for _, pfn := range entry.Children {
		if u, err := url.Parse(pfn.Get("url")); pfn.Name == "pfn" && err == nil && (u.Scheme == "file" || u.Scheme == "") {
			return u.Path
		}
	}
	return ""
}
