package system_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sluice/test/harness"
)

func TestExamples(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		for _, example := range []struct {
			file, job, output string
			flags             []string
		}{
			{"primes.xml", "total", "9592 primes up to 100000\n", []string{"--set", "blocks=4", "--set", "size=25000"}},
			{"sweep.xml", "table", "2.5 -0.7\n3.2 -0.9\n3.5 -0.9\n3.7 0.4\n3.9 0.5\n", nil},
			{"ensemble.xml", "mean", "4 members, mean 15.3\n", []string{"--set", "members=5", "--set", "enough=4"}},
			{"samples/samples.xml", "report", "s1 (liver): 40% GC\ns2 (brain, left): 80% GC\ns3 (skin): 10% GC\n", nil},
			{"gc.star", "report", "26 of 60 bases are G or C\n", nil},
		} {
			path, err := filepath.Abs(filepath.Join("../../examples", example.file))
			must(t, err)
			u.Exits(0, append([]string{"run", path, "--site", u.Site, "--pack", u.Pack, "--name", "example"}, example.flags...)...)
			equal(t, example.file+"'s result", u.Exits(0, "logs", "example", example.job), example.output)
		}
	})
}

// block returns a page's first fenced block of a language.
func block(t *testing.T, page, language string) string {
	text, err := os.ReadFile(filepath.Join("../..", page))
	must(t, err)
	found := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(text)
	if found == nil {
		t.Fatalf("%s has no %s block", page, language)
	}
	return string(found[1])
}

func TestReadme(t *testing.T) {
	u := localUser(t)
	u.Configure(`default_site = "local"`)
	u.Write("hello.xml", block(t, "README.md", "xml"))
	var last string
	for line := range strings.Lines(block(t, "README.md", "console")) {
		command, _, _ := strings.Cut(line, "#")
		last = u.Exits(0, strings.Fields(command)[1:]...)
	}
	equal(t, "the last output", last, "1\n4\n9\n")
}

func TestDocumentedSettings(t *testing.T) {
	u := sharedSlurmUser(t)
	u.Configure(strings.Replace(block(t, "docs/sites.md", "toml"), `queue = "gpu"`, `queue = "short"`, 1))
	u.Write("flow.xml", "<workflow>"+job(`id="j"`, "true")+"</workflow>")
	contains(t, u.Exits(0, "run", "flow.xml", "--dry-run"), "--partition=short", "--account=lab42", "--qos=high", "--constraint=a100")
}
