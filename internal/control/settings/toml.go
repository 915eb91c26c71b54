package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice/internal/workflow"
)

func (r *Reader) readFile(target any) {
	content, err := os.ReadFile(r.file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return
	} else if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err != nil {
		r.add(workflow.Position{File: r.file}, "cannot read it: "+err.Error(), true)
		return
	}
	content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")) // bash would take the \r as part of a word
	r.text += strings.ToLower(string(content))
	var table map[string]any
	if toml.Unmarshal(content, &table) != nil { // as when it was pasted from a web page
		content, table = beforeQuotes.ReplaceAllFunc(content, func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\u00a0"), []byte(" ")) }), nil
	}
	if err := toml.Unmarshal(content, &table); err != nil {
		r.salvage(strings.Split(string(content), "\n"), err, target)
		return
	}
	r.notePlaces(content)
	r.setTable("", table, target)
}

var (
	beforeQuotes = regexp.MustCompile(`(?m)^[^"'\n]*`)
	leadingKey   = regexp.MustCompile(`^\s*["']?([\w.-]*)`)
	// Mistakes are logged, and a hook's URL may be a secret.
	fromURL = regexp.MustCompile(`(?i)(\burl\b|://).*`)
)

// salvage reports a file that is not TOML, and takes the settings above its first
// section line by line, since the vital one is among them.
func (r *Reader) salvage(lines []string, err error, target any) {
	faulty := 0
	if e, ok := errors.AsType[*toml.DecodeError](err); ok {
		faulty, _ = e.Position()
	}
	refuse := func(number int, err error, vital bool) {
		cause := strings.TrimPrefix(err.Error(), "toml: ")
		if 0 < number && number <= len(lines) {
			cause = fmt.Sprintf("cannot read `%s`: %s", fromURL.ReplaceAllString(strings.TrimSpace(lines[number-1]), "$1…"), cause)
		}
		r.add(workflow.Position{File: r.file, Line: number},
			cause+`; write each setting once, like cores = 4 or memory = "16G", under its section, whose name is in [brackets]`, vital)
	}
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "[") {
			break
		}
		var table map[string]any
		key, lineErr := leadingKey.FindStringSubmatch(line)[1], toml.Unmarshal([]byte(line+"\n"), &table)
		r.places[key] = workflow.Position{File: r.file, Line: i + 1}
		switch vital := r.Vital != "" && strings.EqualFold(key, r.Vital); {
		case vital && i+1 == faulty:
			refuse(faulty, err, true)
			return
		case vital && lineErr != nil:
			refuse(i+1, lineErr, true)
		case lineErr == nil && !strings.Contains(key, "."):
			r.setTable("", table, target)
		}
	}
	refuse(faulty, err, false)
}

// notePlaces finds the line of each key, which decoding does not keep.
func (r *Reader) notePlaces(content []byte) {
	var parser unstable.Parser
	var section string
	repeats := map[string]int{}
	for parser.Reset(content); parser.NextExpression(); {
		e, path := parser.Expression(), ""
		if e.Kind == unstable.KeyValue {
			path = section
		}
		var at workflow.Position
		for parts := e.Key(); parts.Next(); path += "." {
			path += string(parts.Node().Data)
			at = workflow.Position{File: r.file, Line: 1 + bytes.Count(content[:parts.Node().Raw.Offset], []byte("\n"))}
			if r.places[path].File != r.file {
				r.places[path] = at
			}
		}
		if e.Kind == unstable.ArrayTable {
			name := strings.TrimSuffix(path, ".")
			repeats[name]++
			key := Nth(name, repeats[name])
			r.places[key], path = at, key+"."
		}
		if e.Kind != unstable.KeyValue {
			section = path
		}
	}
}

// Place is where a key is written, or else the nearest table round it.
func (r *Reader) Place(key string) workflow.Position {
	at, ok := r.places[key]
	if dot := strings.LastIndexAny(key, ".["); dot >= 0 && at.File != r.file {
		return r.Place(key[:dot])
	} else if !ok {
		at.File = r.file
	}
	return at
}
