package reader_test

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"sluice/internal/presentation/reader"
)

// A fence's language may be followed by the name of the file that it shows.
var fence = regexp.MustCompile("(?ms)^```(?:xml|csv|python) ?(\\S*)\n(.*?)^```$")

// snippets returns a page's files. One without a name is called after its place.
func snippets(t testing.TB, page string) files {
	text, err := os.ReadFile(filepath.Join(repository, "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	found := files{}
	for i, m := range fence.FindAllStringSubmatch(string(text), -1) {
		name, content := m[1], m[2]
		if name == "" {
			if name = "snippet-" + string(rune('a'+i)) + ".xml"; !strings.HasPrefix(content, "<workflow") {
				content = wrap(content)
			}
		}
		found[name] = content
	}
	return found
}

func TestTheReferenceHasOnlyValidWorkflows(t *testing.T) {
	page, checked := snippets(t, "workflow.md"), 0
	for name := range page {
		if strings.HasPrefix(name, "snippet-") {
			checked++
			if _, err := reader.Read(name, page.bundle(), nil); err != nil {
				t.Errorf("%v\n%s", err, page[name])
			}
		}
	}
	if checked == 0 {
		t.Error("the page has no snippets")
	}
}

func TestConvertPrintsWhatItsPageShows(t *testing.T) {
	page := snippets(t, "formats.md")
	page.install(t)
	var got strings.Builder
	if err := reader.Convert("pair.dax", nil, &got, io.Discard); err != nil || got.String() != page["pair.xml"] {
		t.Errorf("got %v:\n%s", err, &got)
	}
}

func TestTheSchemaAcceptsTheDocsAndExamples(t *testing.T) {
	if _, err := exec.LookPath("xmllint"); err != nil {
		t.Skip("xmllint is not installed")
	}
	root, err := filepath.Abs(repository)
	if err != nil {
		t.Fatal(err)
	}
	lint := func(text string) ([]byte, error) {
		command := exec.Command("xmllint", "--noout", "--nonet", "--schema", filepath.Join(root, "schemas/workflow.xsd"), "-")
		command.Stdin = strings.NewReader(text)
		return command.CombinedOutput()
	}
	documents := snippets(t, "workflow.md")
	documents["pair.xml"] = snippets(t, "formats.md")["pair.xml"]
	err = doublestar.GlobWalk(os.DirFS(root), "examples/**/*.xml", func(path string, _ fs.DirEntry) error {
		text, err := os.ReadFile(filepath.Join(root, path))
		documents[path] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range documents {
		if strings.Contains(text, "<workflow") {
			if out, err := lint(text); err != nil {
				t.Errorf("%s: %s", name, out)
			}
		}
	}
	for _, body := range []string{`<job id="a"/>`, `<job id="a" core="1" J`, `<job id="a" cores="many" J`, `<job id="a">` + cmd + cmd + `</job>`} {
		if _, err := lint(short(body)); err == nil {
			t.Errorf("the schema accepts %s", body)
		}
	}
}
