package reader_test

import (
	"cmp"
	"strings"
	"testing"

	"sluice/internal/presentation/reader"
)

func script(shell, text string) files {
	return files{"w.xml": wrap(`<job id="a" shell="` + shell + `"><command><![CDATA[` + text + `]]></command></job>`)}
}

func TestIndentationGoesOnlyWhereItMatters(t *testing.T) {
	for name, c := range map[string]struct{ shell, text, want string }{ // no want: only trimmed
		"plain lines":             {"", "\n  a\n  b\n", ""},
		"a closed heredoc":        {"", "\n  cat <<E\n  x\nE\n  b\n", ""},
		"an empty heredoc":        {"", "cat <<E\nE", ""},
		"tabs after <<-":          {"", "\n\tcat <<-E\n\tx\n\tE\n", ""},
		"no heredocs":             {"", "\n  echo $((1<<2)) '<<E' <<<x # <<F\n  E\n", ""},
		"an end with a bracket":   {"", "x=$(cat <<E\n  x\nE)", ""},
		"an end with a backquote": {"", "x=`cat <<E\n  x\nE`", ""},
		"unknown syntax":          {"zsh", "\n  echo ${(U)x} $((1<<2))\n  b", ""},
		"an indented end":         {"", "\n  cat <<'E'\n    x\n\n  E\n  b\n ", "cat <<'E'\n  x\n\nE\nb"},
		"a start beside the tag":  {"sh", "cat <<E\n  x\n  E\n", "cat <<E\nx\nE"},
		"inside if":               {"", "\n  if a; then\n    cat <<E\n  x\n  E\n  fi", "if a; then\n  cat <<E\nx\nE\nfi"},
		"inside $()":              {"", "\n  x=$(cat <<E\n  x\n  E\n  )", "x=$(cat <<E\nx\nE\n)"},
		"beside unknown syntax":   {"zsh", "\n  cat <<E\n  E\n  echo ${(U)x}", "cat <<E\nE\necho ${(U)x}"},
		"python":                  {"python3", "\n    if a:\n      b(1<<x)\n    c()\n  ", "if a:\n  b(1<<x)\nc()"},
		"python beside the tag":   {"python3", "if a:\n  b()", ""},
	} {
		t.Run(name, func(t *testing.T) {
			checkCommands(t, script(c.shell, c.text).read(t, nil), cmp.Or(c.want, strings.TrimSpace(c.text)))
		})
	}
}

func TestEachJobsOwnShellDecides(t *testing.T) {
	w := files{"w.xml": wrap(`<foreach var="s" values="bash python3"><defaults shell="${s}"/>` +
		"<job id='${s}'><command>\n  a\n  b</command></job></foreach>")}.read(t, nil)
	checkCommands(t, w, "a\n  b", "a\nb")
}

func TestEndlessHeredocsAreRefused(t *testing.T) {
	for text, line := range map[string]string{
		"cat <<E":                     "1",
		"\n  a\n  cat <<\"E\"\n  x\n": "3",
		"cat <<E\nx\nE \nb":           "1",
		"\n  if a; then\n    cat <<E\n    x\n    E\n  fi": "3",
	} {
		t.Run(text, func(t *testing.T) {
			script("", text).refused(t, nil, "w.xml:"+line+": the here-document <<E never ends")
		})
	}
}

func TestRecordedScriptsKeepTheirText(t *testing.T) {
	files{"w.json": `{"workflow": {"tasks": [
		{"name": "a", "command": {"program": "cat <<-E\n  x\n  E"}}, {"name": "b", "command": {"program": "cat <<E"}}]}}`}.install(t)
	w, _, err := reader.Load("w.json", nil)
	if err != nil {
		t.Fatal(err)
	}
	checkCommands(t, w, "cat <<-E\n  x\n  E", "cat <<E")
	checkConversion(t, "w.json", w)
}
