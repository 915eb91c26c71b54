package reader_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"sluice/internal/presentation/reader"
	star "sluice/internal/presentation/reader/script"
	"sluice/internal/workflow"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == star.Command {
		fmt.Fprint(os.Stderr, star.Serve())
		return
	}
	m.Run()
}

func (f files) run(params map[string]string) (*workflow.Workflow, error) {
	bundle := f.bundle()
	bundle.Globs = map[string][]string{"d/*.fq": {"d/b.fq", "d/a 1.fq"}, "none/*": nil}
	return reader.Read("w.star", bundle, params)
}

func (f files) ran(t *testing.T, params map[string]string) *workflow.Workflow {
	t.Helper()
	w, err := f.run(params)
	if err != nil {
		t.Fatalf("refused:\n%v", err)
	}
	return w
}

// meaning is all that a workflow says, without where it said it or how it is stored.
func meaning(w *workflow.Workflow) []string {
	lines := append(outline(w), fmt.Sprint(w.Name, w.Priority, w.MaxJobs, w.StallAfter, w.Groups, w.Conditions))
	for j, job := range w.Jobs {
		template := *w.TemplateOf(workflow.JobIndex(j))
		template.Source = workflow.Position{}
		lines = append(lines, fmt.Sprintf("%+v %q %v %v %v %v", template, w.Commands[job.Command], job.Estimate, job.Group, job.When, job.Hung))
	}
	for _, hook := range w.Hooks {
		hook.Source = workflow.Position{}
		lines = append(lines, fmt.Sprint(hook))
	}
	return lines
}

// checkSame holds a script, and its conversion, to an XML document.
func checkSame(t *testing.T, f files) {
	t.Helper()
	want := meaning(f.read(t, nil))
	if got := meaning(f.ran(t, nil)); !reflect.DeepEqual(got, want) {
		t.Errorf("the script gives\n%s\nnot\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	f.install(t)
	var converted strings.Builder
	if err := reader.Convert("w.star", nil, &converted, io.Discard); err != nil {
		t.Fatal(err)
	}
	if got := meaning(files{"w.xml": converted.String()}.read(t, nil)); !reflect.DeepEqual(got, want) {
		t.Errorf("its conversion differs:\n%s", &converted)
	}
}

func TestAScriptSaysWhatXMLDoes(t *testing.T) {
	checkSame(t, files{
		"s.csv": "Samples of May\nSample ID;2nd (ng)\nb;1,5\na;2\n",
		"w.star": `
workflow("v", priority=3, max_jobs=9, retries=2, modules=["gcc", "mpi"], slurm={"qos": "low"}, env={"MODE": True})
ref = param("ref", "hg38")
hook(["failure", "stall"], "echo bad", timeout="30s")
hook("completion", url="https://example.org/a?b&c")
hook("completion", url="")
big = resources(cores=8, memory="16G", slurm={"exclusive": True})
index = task("index", "cat <<E\n x", verbatim=True, resources=big, cores=4, slurm={"qos": False}, extra_modules="fftw", queue=None)
def align(row):
    a = task("align-" + row.sample_id, "align", env=row, estimate="40s", retry_delay="1m", restartable=False)
    return task("sort-" + row["Sample ID"], "sort", env=row, after=a, dir="out", pbs={"l": "place=excl"})
aligned = map("aligned", align, read_csv("s.csv"), after=index, max_jobs=2, serial=True, walltime="1h")
sweep("fit", "fit", {"rate": [0.5, 2], "n": range(2)}, after=aligned[-1], shell="python3 -u", image="docker://alpine")
after(["fit-*", aligned], task("report", "report"))
`,
		"w.xml": `<workflow name="v" priority="3" max-jobs="9">
<defaults retries="2" modules="gcc mpi"><slurm option="qos" value="low"/></defaults>
<param name="ref" value="hg38"/><env name="MODE" value="true"/>
<hook on="failure stall" timeout="30s"><command>echo bad</command></hook>
<hook on="completion" url="https://example.org/a?b&amp;c"/>
<job id="index" cores="4" memory="16G"><slurm option="exclusive"/><slurm option="qos" value=""/><module name="fftw"/>
<command verbatim="true">cat &lt;&lt;E
 x</command></job>
<group name="aligned" after="index" max-jobs="2"><defaults walltime="1h"/><foreach csv="s.csv" serial="true">
<job id="align-${sample_id}" estimate="40s" retry-delay="1m" restartable="false"><command>align</command></job>
<job id="sort-${sample_id}" after="align-${sample_id}" dir="out"><pbs option="l" value="place=excl"/><command>sort</command></job>
</foreach></group>
<group name="fit" after="sort-a"><foreach var="rate" values="0.5 2"><foreach var="n" range="0..1">
<job id="fit-${rate}-${n}" shell="python3 -u" image="docker://alpine"><command>fit</command></job>
</foreach></foreach></group>
<job id="report" after="fit-* aligned"><command>report</command></job></workflow>`,
	})
}

func TestAScriptsConditionsAreTheXMLs(t *testing.T) {
	checkSame(t, files{
		"w.star": `workflow(stall_after="2h")
m = sweep("m", "model", {"n": range(3)}, deadline="+6h", hung=file("log", min_age="30m"))
mean = task("mean", "mean", env={"v": "x"}, when=[
    succeeded(m, at_least=2),
    any_of(file("${o}.nc", min_size="1M"), time("+3h"), all_of(started("m-*"), not_(test('ls "$v"', every="1m", timeout="10s")))),
])
when(ended(m), when(at_least(1, failed(mean), failed(m[:2], at_least="50%")), group("g", task("tidy", "tidy"))))`,
		"w.xml": `<workflow stall-after="2h"><group name="m"><foreach var="n" range="0..2">
<job id="m-${n}" deadline="+6h"><hung><file path="log" min-age="30m"/></hung><command>model</command></job></foreach></group>
<job id="mean"><env name="v" value="x"/><when><succeeded jobs="m" at-least="2"/><or><file path="$${o}.nc" min-size="1M"/><time at="+3h"/>
<and><started jobs="m-*"/><not><test every="1m" timeout="10s">ls "$v"</test></not></and></or></when><command>mean</command></job>
<group name="g"><when><some at-least="1"><failed jobs="mean"/><failed jobs="m-0 m-1" at-least="50%"/></some><ended jobs="m"/></when>
<job id="tidy"><command>tidy</command></job></group></workflow>`,
	})
}

func TestAScriptsTextStaysText(t *testing.T) {
	checkSame(t, files{
		"w.star": `last = None
for id, value in [("${a}<&>", " ${b} * $${c}\n'\"]]>\r\t"), ("two", ""), ("$", "é")]:
    last = task(id, "echo '%s'" % id, after=last, env={"v": value})`,
		"w.xml": wrap(`<job id="$${a}&lt;&amp;>"><env name="v" value=" $${b} * $$${c}&#10;'&quot;]]&gt;&#13;&#9;"/><command>echo '${a}&lt;&amp;>'</command></job>
<job id="two" after="$${a}&lt;&amp;>"><env name="v" value=""/><command>echo 'two'</command></job>
<job id="$" after="two"><env name="v" value="é"/><command>echo '$'</command></job>`),
	})
}

func TestAScriptReadsFilesAndParameters(t *testing.T) {
	w := files{
		"lib/a.star": `load("b.star", "prefix")` + "\ndef make(name): return task(prefix + name, 'true')",
		"lib/b.star": `prefix = read_json("c.json")["prefix"]`,
		"c.json":     "\uFEFF{\"prefix\": \"p-\"}",
		"names":      " x \r\n\r\ny\r\n",
		"w.star": `load("lib/a.star", "make")
[make(name) for name in read_lines("names") + [stem(f).replace(" ", "") for f in glob("d/*.fq") + glob("none/*", optional=True)]]
make(str([param("n", 1) + 1, param("on", False), param("sizes", [1.0])]).replace(" ", ""))`,
	}.ran(t, map[string]string{"n": "41", "on": "yes", "sizes": "2 3"})
	const vars = "[n=41 on=yes sizes=2 3]"
	checkOutline(t, w, "p-x"+vars, "p-y"+vars, "p-a1"+vars, "p-b"+vars, "p-[42,True,[2.0,3.0]]"+vars)
}

func TestAColumnsNameDependsOnlyOnTheHeader(t *testing.T) {
	w := files{"t.csv": "ID,Sample ID,2nd,x (%),x (#)\n1,s,b,p,q\n", "w.star": `row = read_csv("t.csv")[0]
task("a", "./align.sh", env=row)
task("-".join([row.id, row.sample_id, row["2nd"], row["x (#)"], row.get("ID"), row.get("no", "d")]), 'echo "$ID"', env=dict(row, out=1))`}.ran(t, nil)
	checkOutline(t, w, "a[ID=1 sample_id=s]", "1-s-b-q-1-d[ID=1 sample_id=s out=1]")
}

func TestACommandMayReadANamesakeThatIsSetElsewhere(t *testing.T) {
	w := files{"w.star": `group("g", task("a", 'N=1; echo $N $USER $PATH $V', env={"n": 1, "user": 2, "path": 3, "v": 4}), env={"V": 5})`}.ran(t, nil)
	checkOutline(t, w, "a[V=5 n=1 user=2 path=3 v=4]")
}

func TestAnEmptyGroupKeepsTheChain(t *testing.T) {
	w := files{"w.star": `a, b, c = [task(id, "true") for id in "abc".elems()]
m = map("m", str, [], after=a)
task("own", "true", after=m)
inner = group("inner", [], after=m)
group("outer", [inner, task("sibling", "true", after=inner)], after=b, when=file("x"))
task("nested", "true", after=group("shell", group("core", [], after=c)))
deep = group("deep", [])
group("round", deep, after=b)
task("full" if m or not group("g", a) else "empty", "true", after=[deep, c])`}.ran(t, nil)
	checkOutline(t, w, "a", "b", "c", "own<a", "sibling<a<b", "nested<c", "empty<b<c")
}

func TestAScriptReadsWhatGlobFound(t *testing.T) {
	files{
		"flow/d/a.txt": "x\n", "flow/d/a.csv": "k\ny\n", "a.txt": "1", "flow/a.txt": "2",
		"flow/w.star":    `task(read_lines(glob("d/*.txt")[0])[0] + read_csv(glob("d/*.csv")[0])[0].k + read_lines("d/a.txt")[0], "true")`,
		"flow/both.star": `read_lines(glob("../*.txt")[0])`,
	}.install(t)
	w, bundle, err := reader.Load("flow/w.star", nil)
	if err != nil {
		t.Fatal(err)
	}
	checkOutline(t, w, "xyx")
	if w, err = reader.Read("flow/w.star", bundle, nil); err != nil {
		t.Fatal(err)
	}
	checkOutline(t, w, "xyx")
	_, _, err = reader.Load("flow/both.star", nil)
	checkProblems(t, err, `"a.txt" may be the file that glob found or "flow/a.txt"`)
}

func TestAScriptsNumbers(t *testing.T) {
	w := files{"w.star": `task("_".join([pad(7, 3), pad(-7, 3), pad(1234, 3), str(param("r", [1, 0.5])[0])]), "true")`}.ran(t, map[string]string{"r": "0.25"})
	checkOutline(t, w, "007_-07_1234_0.25[r=0.25]")
}

func TestAScriptsQuietMistakesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`task("b", "echo $id", env={"ID": 1})`:       "env has ID, but the command uses $id",
		`read_csv("t.csv")[0].x`:                     `"x" may be "x (%)" or "x (#)"`,
		`after(group("m", [], when=file("x")), a)`:   `"a" waits for the empty group "m"`,
		`c = succeeded(a) and file("x")`:             "a condition is neither*use all_of, any_of or not_",
		`file("x") or file("y")`:                     "use all_of, any_of or not_",
		"if not_(file('x')):\n  pass":                "use all_of, any_of or not_",
		`after(None, a)`:                             "after: first: got None",
		`after([a], None)`:                           "after: tasks: got None",
		`when(file("x"), None)`:                      "when: tasks: got None",
		`map("m", lambda x: x, [a])`:                 `returned "a", which was made outside`,
		`"\d"`:                                       `write r"..."`,
		`pad(1, -1)`:                                 "pad: width: got -1",
		`task("b c", "true")`:                        `"b c" holds white space`,
		`task("b", "true", after="a a")`:             "give several names as a list",
		`sweep("s", "true", {"n": 1}, env={"n": 2})`: "n is in both env and over",
		`when(file("*.nc"), a)`:                      "or use test() such as",
		`when(test(""), a)`:                          "the test's command is empty",
		`param("p", 1) + param("p", 2)`:              "call param() once",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := files{"w.star": "a = task('a', 'true')\n" + text, "t.csv": "x (%),x (#)\n1,2\n"}.run(nil)
			checkProblems(t, err, "w.star:2: *"+want)
		})
	}
}

func TestAScriptAsEditorsSaveIt(t *testing.T) {
	text := "for i in ['é']:\r\n\ttask(i, '''a\r\nb''')\r\n"
	for _, saved := range []string{"\uFEFF" + text, utf16(text)} {
		if w := (files{"w.star": saved}).ran(t, nil); w.Jobs[0].ID != "é" || w.Commands[0] != "a\nb" {
			t.Errorf("%q gives %q", saved, meaning(w))
		}
	}
}

func TestReduceBuildsATree(t *testing.T) {
	w := files{"w.star": `reduce("sum", lambda id, parts: task(id, "true"), [task(c, "true") for c in "abcde".elems()], fan_in=2)`}.ran(t, nil)
	checkOutline(t, w, "a", "b", "c", "d", "e", "sum-1-1<a<b", "sum-1-2<c<d", "sum-1-3<e", "sum-2-1<sum-1-1<sum-1-2", "sum-2-2<sum-1-3", "sum<sum-2-1<sum-2-2")
}

func TestManyTasksAfterAListCostTheSum(t *testing.T) {
	const n = 300
	w := files{"w.star": fmt.Sprintf(`a = [task("a%%d" %% i, "true") for i in range(%d)]
group("some", a[50:200])
for i in range(%[1]d):
    task("b%%d" %% i, "true", after=a)
    task("c%%d" %% i, "true", after=a[::2])`, n)}.ran(t, nil)
	links := 0
	for _, join := range w.Joins {
		links += len(join.Members)
	}
	for j, line := range outline(w) {
		links += len(w.Jobs[j].After)
		if got, want := strings.Count(line, "<"), map[byte]int{'b': n, 'c': n / 2}[line[0]]; got != want {
			t.Fatalf("%s waits for %d jobs, not %d", w.Jobs[j].ID, got, want)
		}
	}
	if links > 10*n {
		t.Errorf("there are %d links", links)
	}
}

func TestAScriptsProblemsNameItsLines(t *testing.T) {
	for text, want := range map[string]string{
		"":                   "w.star: the script makes no tasks",
		"\nimport os":        "w.star:2: syntax error: *without import",
		"\ntsak('a', 'b')":   `w.star:2: undefined: tsak*task`,
		"task('a')":          "w.star:1: task: missing argument for command",
		"task('a', ' ')":     "w.star:1: task: command: it is empty",
		"task('a*', 'b')":    `w.star:1: id: "a*" holds a *`,
		"task('a', 'b\\0')":  "w.star:1: *NUL",
		"param('n')":         "w.star:1: the parameter n has no value; give one with --set n=",
		"glob('none/*')":     "w.star:1: glob: *matches no file",
		"read_csv('no.csv')": `w.star:1: cannot read "no.csv"`,
		"read_json('j')":     "j:2: this is not JSON",
		"read_csv('j')":      "j:",

		"def f():\n  task('a', 'b', core=2)\n\nf()":             `w.star:2: task has no keyword "core"; did you mean "cores"? (in f at w.star:2, from w.star:4)`,
		"task('a', 'b', threads=2)":                             `did you mean "cores"?`,
		"\ntask('a', 'b', max_memory=16)":                       `w.star:2: max_memory: "16" is ambiguous`,
		"task('a', 'b', env={'x': {}})":                         "w.star:1: task: env: x: got dict",
		"task('a', 'b', after=3)":                               "w.star:1: task: after: got int",
		"task('index', 'b')\ntask('a', 'b', after='indx')":      `w.star:2: after: "indx" matches no job or group; did you mean "index"?`,
		"task('a', 'b')\ntask('a', 'b')":                        `w.star:2: duplicate id "a", first used at w.star:1`,
		"a = task('a', 'b')\nafter(a, a)":                       "w.star:1: dependency cycle",
		"a = task('a', 'b')\ngroup('g', a)\ngroup('h', a)":      `w.star:3: group: "a" is already in the group "g"`,
		"read_csv('t.csv')[0].sampel":                           `w.star:1: t.csv has no column "sampel"; did you mean "sample"?`,
		"task('a', 'b', env=read_csv('t.csv')[0])":              "w.star:1: task: env: a column of t.csv: PATH is reserved",
		"load('lib.star', 'f')\n\nf()":                          "w.star:3: *division by zero (in f at lib.star:1, from w.star:3)",
		"load('w.star', 'f')":                                   "w.star:1: *the loads form a cycle",
		"task('a', 'b', when=task('c', 'd'))":                   "w.star:1: task: when: got task, want a condition",
		"def f(n):\n  return f(n + 1)\nf(0)":                    "w.star:2: calls are nested deeper than the limit of 1000",
		"\nlist(range(1000000000000))":                          "w.star:2: range(1000000000000) has more than the limit",
		"\n'x' * 10000000000":                                   "w.star:2: *repeat",
		"\n[0] * 1000000000":                                    "w.star:2: the script was stopped here*memory",
		"x = 'x' * 1000\nwhile True:\n  x = x + x":              "w.star:3: the script was stopped here*keeps growing",
		"sweep('a', 'b', {'i': range(9999), 'j': range(9999)})": "w.star:1: the script makes more than the limit of 2000000 tasks",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := files{"w.star": text, "j": "[1,\n,2]", "t.csv": "sample,PATH\na,b\n", "lib.star": "def f(): 1 // 0"}.run(nil)
			checkProblems(t, err, want)
		})
	}
}

func TestAScriptMayMakeTheMostJobs(t *testing.T) {
	if w := (files{"w.star": `for i in range(2000000): task(str(i), "true")`}).ran(t, nil); len(w.Jobs) != 2_000_000 {
		t.Errorf("it made %d", len(w.Jobs))
	}
}

func TestTheScriptsPageHasOnlyValidScripts(t *testing.T) {
	page := snippets(t, "scripts.md")
	for name, jobs := range map[string]int{"variants.star": 4, "fits.star": 26, "ensemble.star": 34} {
		if w, err := reader.Read(name, page.bundle(), nil); err != nil || len(w.Jobs) != jobs {
			t.Errorf("%s does not give %d jobs: %v", name, jobs, err)
		}
	}
}

// FuzzScript finds scripts that crash their process, or the reader.
func FuzzScript(f *testing.F) {
	for _, text := range snippets(f, "scripts.md") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := files{"w.star": text, "samples.csv": "sample,reads\na,b\n"}.run(nil)
		if _, isProblems := errors.AsType[workflow.Problems](err); err != nil && (!isProblems || strings.Contains(err.Error(), "process ended")) {
			t.Error(err)
		}
	})
}
