// Package reader turns a user's files, in any format that Sluice knows, into a
// workflow. Packages foreign and script first put other formats into Sluice's XML,
// which package language then checks and expands.
package reader

import (
	"bytes"
	"fmt"
	"io"

	"sluice/internal/presentation/reader/foreign"
	"sluice/internal/presentation/reader/language"
	"sluice/internal/presentation/reader/script"
	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// Read reads the document at path, with values for its parameters. Bad input
// gives workflow.Problems.
func Read(path string, files Files, params map[string]string) (*workflow.Workflow, error) {
	return read(record(path, files), params)
}

// Load reads from disk, and also returns the files that it used, even after a problem.
func Load(path string, params map[string]string) (*workflow.Workflow, *Bundle, error) {
	files := record(path, disk{})
	w, err := read(files, params)
	return w, files.bundle, err
}

// Convert checks the document at path and writes it as Sluice XML in UTF-8.
// What a script prints goes to printed.
func Convert(path string, params map[string]string, out, printed io.Writer) error {
	files := record(path, disk{})
	doc, text, err := open(files, params)
	_, _ = printed.Write(files.bundle.Printed)
	if err != nil {
		return err
	}
	if text == nil {
		var translation bytes.Buffer
		err = xmldoc.Write(&translation, path, doc.Root)
		text = translation.Bytes()
	}
	if _, problems := build(doc, files, params); problems != nil {
		return problems
	}
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

func read(files *recorder, params map[string]string) (*workflow.Workflow, error) {
	doc, _, err := open(files, params)
	if err != nil {
		return nil, err
	}
	return build(doc, files, params)
}

func build(doc language.Document, files Files, params map[string]string) (*workflow.Workflow, error) {
	w, err := language.Build(doc, files, params)
	if script.Is(doc.File) {
		script.Reword(err)
	}
	return w, err
}

const knownFormats = "give Sluice XML (<workflow>), Pegasus DAX (<adag>), WfFormat JSON, or a script whose name ends in .star"

// open tells the format from the content, or a script from its name. It also returns the text, if that is Sluice XML.
func open(files *recorder, params map[string]string) (doc language.Document, sluiceXML []byte, err error) {
	doc.File = files.bundle.Path
	refuse := func(line int, cause, fix string) error {
		return workflow.Problems{{At: workflow.Position{File: doc.File, Line: line}, Cause: cause, Fix: fix}}
	}
	data, err := files.Read(doc.File)
	if err != nil {
		return doc, nil, refuse(0, "cannot read it: "+err.Error(), "")
	}
	if script.Is(doc.File) {
		doc.Root, files.bundle.Printed, err = script.Run(doc.File, files, params)
		return doc, nil, err
	}
	text, err := xmldoc.Decode(doc.File, data)
	if err != nil {
		return doc, nil, err
	}
	switch content := bytes.TrimSpace(text); {
	case len(content) == 0:
		return doc, nil, refuse(1, "the file is empty", knownFormats)
	case content[0] == '{':
		if doc.Root, doc.Problems = foreign.WfFormat(doc.File, text); doc.Root == nil {
			return doc, nil, doc.Problems
		}
		return doc, nil, nil
	case content[0] != '<':
		return doc, nil, refuse(1, "the file starts like neither XML nor a JSON object", knownFormats)
	case bytes.Count(content, []byte("<job ")) > language.MaxJobs: // spares parsing them all
		return doc, nil, refuse(0, fmt.Sprintf("the workflow has more than the limit of %d jobs", language.MaxJobs), "split it")
	}
	if doc.Root, err = xmldoc.Parse(doc.File, text); err != nil {
		return doc, nil, err
	}
	switch doc.Root.Name {
	case "workflow":
		return doc, text, nil
	case "adag":
		doc.Root, doc.Problems = foreign.DAX(doc.File, doc.Root)
		return doc, nil, nil
	}
	return doc, nil, refuse(doc.Root.Line, fmt.Sprintf("the root element is <%s>", doc.Root.Name), knownFormats)
}
