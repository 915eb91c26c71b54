package reader_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/workflow"
)

// spell gives a condition with every set of jobs written out, as in 1(succeeded 2[a b c], file x).
func spell(w *workflow.Workflow, i workflow.ConditionIndex) string {
	if i == workflow.NoCondition {
		return ""
	}
	c := w.Conditions[i]
	var words []string
	for _, part := range c.Parts {
		words = append(words, spell(w, part))
	}
	switch c.Kind {
	case workflow.Some:
		return fmt.Sprintf("%d(%s)", c.Need, strings.Join(words, ", "))
	case workflow.Not:
		return "not " + words[0]
	case workflow.FileReady:
		return "file " + c.Path
	case workflow.TimeReached:
		return "time " + c.At.String()
	case workflow.TestPasses:
		return fmt.Sprint("test ", c.Vars)
	default:
	}
	for _, j := range w.Members(c.Jobs) {
		words = append(words, w.Jobs[j].ID)
	}
	return fmt.Sprintf("%s %d%v", []string{"succeeded", "failed", "ended", "started"}[c.Kind-workflow.JobsSucceeded], c.Need, words)
}

func when(id, parts string) string {
	return `<job id="` + id + `"><when>` + parts + `</when>` + cmd + `</job>`
}

const members = `<group name="g"><foreach var="m" range="1..3"><job id="m${m}" J</foreach></group>`

func TestConditions(t *testing.T) {
	for name, c := range map[string]struct {
		body string
		want []string
	}{
		"operators": {
			when("x", `<or><failed jobs="m1"/><not><ended jobs="g"/></not></or><and><started jobs="m2"/></and>
				<some at-least="51%"><file path="a"/><file path="b"/><time at="2027-01-02 07:00+01:00"/></some>`),
			[]string{"x when 3(1(failed 1[m1], not ended 3[m1 m2 m3]), started 1[m2], 2(file a, file b, time 2027-01-02T06:00:00Z))"},
		},
		"several words are one set": {
			when("x", `<succeeded jobs="m* g m1 y" at-least="50%"/>`) + `<job id="y" J`,
			[]string{"x when succeeded 2[m1 m2 m3 y]"},
		},
		"a pattern passes over the job that waits, and only for it": {
			`<foreach var="id" values="x m4 y">` + when("${id}", `<not><failed jobs="m*"/></not>`) + `</foreach>`,
			[]string{"x when not failed 4[m1 m2 m3 m4]", "m4 when not failed 3[m1 m2 m3]", "y when not failed 4[m1 m2 m3 m4]"},
		},
		"groups add theirs, and their patterns pass over all their jobs": {
			`<group name="outer"><job id="x" J<group name="inner"><when><file path="a"/></when>` + when("y", `<file path="b"/><file path="c"/>`) +
				`<job id="z" J</group><when><ended jobs="*"/></when></group>`,
			[]string{"x when ended 3[m1 m2 m3]", "y when 4(ended 3[m1 m2 m3], file a, file b, file c)", "z when 2(ended 3[m1 m2 m3], file a)"},
		},
		"loops": {
			`<foreach var="a" values="1 2"><group name="g${a}"><when><ended jobs="m${a}"/></when><foreach var="b" values="2 3">` +
				when("x${a}${b}", `<failed jobs="g" at-least="${b}"/>`) + `</foreach></group></foreach>`,
			[]string{
				"x12 when 2(ended 1[m1], failed 2[m1 m2 m3])", "x13 when 2(ended 1[m1], failed 3[m1 m2 m3])",
				"x22 when 2(ended 1[m2], failed 2[m1 m2 m3])", "x23 when 2(ended 1[m2], failed 3[m1 m2 m3])",
			},
		},
		"jobs may watch each other": {
			`<foreach var="i" range="1..3"><job id="x${i}"><hung><failed jobs="x*" at-least="1"/></hung>` + cmd + `</job></foreach>`,
			[]string{"x1 hung failed 1[x2 x3]", "x2 hung failed 1[x1 x3]", "x3 hung failed 1[x1 x2]"},
		},
		"a test gets the variables that it names": {
			`<param name="p" value="P"/><param name="f" value="F"/><env name="e" value="outer"/>
			<foreach var="i" values="1 2"><job id="x${i}"><env name="e" value="E${i}"/>
				<when><test>test -f "$p/i.txt"</test><test>printenv e</test><test>((9-i))</test><test>ls a/$i/${f}.nc</test></when>` + cmd + `</job></foreach>`,
			[]string{
				"x1 when 4(test [{p P}], test [{e E1}], test [{i 1}], test [{f F} {i 1}])",
				"x2 when 4(test [{p P}], test [{e E2}], test [{i 2}], test [{f F} {i 2}])",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := files{"w.xml": short(members + c.body)}.read(t, nil)
			var got []string
			for _, job := range w.Jobs {
				if job.When != workflow.NoCondition {
					got = append(got, job.ID+" when "+spell(w, job.When))
				}
				if job.Hung != workflow.NoCondition {
					got = append(got, job.ID+" hung "+spell(w, job.Hung))
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
		})
	}
}

func TestTheAttributesOfConditions(t *testing.T) {
	w := files{
		"w.xml": `<workflow stall-after="2h"><defaults deadline="+6h"/><include file="sub/more.xml"/><foreach csv="t.csv">
			<job id="a" deadline="${due}"><when><test every="1m" timeout="10s">
				cat &lt;&lt;END
				$tape_id
				END
			</test></when>` + cmd + `</job></foreach><job id="b" deadline="">` + cmd + `</job></workflow>`,
		"sub/more.xml": wrap(when("first", `<file path="obs.nc" min-size="1M" min-age="2m"/>`)),
		"t.csv":        "Tape ID,due\nT1,2027-01-02 06:00 UTC\n",
	}.read(t, nil)
	want := []workflow.Condition{
		{},
		{Kind: workflow.FileReady, Path: "obs.nc", MinSize: workflow.MiB, MinAge: 2 * time.Minute},
		{
			Kind: workflow.TestPasses, Command: "cat <<END\n$tape_id\nEND", Vars: []workflow.Var{{Name: "tape_id", Value: "T1"}},
			Every: time.Minute, Timeout: 10 * time.Second,
		},
	}
	if !reflect.DeepEqual(w.Conditions, want) || w.StallAfter != 2*time.Hour {
		t.Errorf("got %+v, stalling after %s", w.Conditions, w.StallAfter)
	}
	for j, want := range []string{"+6h", "2027-01-02T06:00:00Z", ""} {
		if got := w.TemplateOf(workflow.JobIndex(j)).Deadline.String(); got != want {
			t.Errorf("job %d has the deadline %q, want %q", j, got, want)
		}
	}
}

func gated(n int) files {
	const parts = `<succeeded jobs="member-* first" at-least="28"/><file path="obs.nc"/><test>grep -i ready "$volume"</test>`
	return files{"w.xml": short(`<param name="volume" value="v"/><job id="first" J<foreach var="m" range="1..31"><job id="member-${m}" J</foreach>` +
		fmt.Sprintf(`<foreach var="i" range="1..%d">%s</foreach>`, n, when("job-${i}", parts)) + when("again", strings.Replace(parts, "member-* first", "first member-*", 1)))}
}

func TestEqualConditionsAreStoredOnce(t *testing.T) {
	if w := gated(10_000).read(t, nil); len(w.Conditions) != 1+4 || len(w.Joins) != 1 {
		t.Errorf("there are %d conditions and %d joins", len(w.Conditions)-1, len(w.Joins))
	}
	if w := fan(3).read(t, nil); w.Conditions != nil {
		t.Errorf("a workflow without conditions has %v", w.Conditions)
	}
}

func TestASharedConditionIsWorkedOutOnce(t *testing.T) {
	const n = 2000
	allocations := func(f files) float64 { return testing.AllocsPerRun(1, func() { f.read(t, nil) }) }
	if extra := allocations(gated(n)) - allocations(fan(n)); extra > n/2 {
		t.Errorf("%d jobs with one condition take %.0f more allocations than without", n, extra)
	}
}

func TestPercentagesRoundUp(t *testing.T) {
	for share, want := range map[string]int32{"7%": 7, "28 %": 28, "0.01%": 1, "99.5%": 100, "100%": 100} {
		w := files{"w.xml": short(`<foreach var="i" range="1..100"><job id="m${i}" J</foreach>` + when("x", `<ended jobs="m*" at-least="`+share+`"/>`))}.read(t, nil)
		if got := w.Conditions[1].Need; got != want {
			t.Errorf("%s of 100 is %d", share, got)
		}
	}
}

func TestBadConditions(t *testing.T) {
	const file = `<file path="a"/>`
	nested := func(depth int) string {
		return strings.Repeat("<not>", depth-1) + file + strings.Repeat("</not>", depth-1)
	}
	files{"w.xml": short(when("x", nested(language.MaxConditionDepth)) + when("y", strings.Repeat(file, language.MaxConditionParts)))}.read(t, nil)
	for parts, want := range map[string]string{
		``:                                       "the <when> is empty",
		`<or/>`:                                  "the <or> is empty",
		`<not>` + file + file + `</not>`:         "<not> takes one part, and has 2",
		`<some>` + file + `</some>`:              "lacks the attribute at-least",
		`<some at-least="2">` + file + `</some>`: "2 is more than the 1 part that",
		`<ended jobs="g m1" at-least="4"/>`:      "4 is more than the 3 jobs",
		`<ended jobs="g" at-least="0"/>`:         `at-least: "0" is not allowed`,
		`<ended jobs="g" at-least="0%"/>`:        `at-least: "0%" is not allowed`,
		`<ended jobs="g" at-least="101%"/>`:      `at-least: "101%" is not allowed`,
		`<ended jobs="g" at-least="0.9"/>`:       "like 90%",
		`<ended jobs=""/>`:                       "jobs: it is empty",
		`<ended jobs="m1 mm2" at-least="2"/>`:    `jobs: "mm2" matches no job or group; did you mean "m2"?`,
		`<ended jobs="m1,m2"/>`:                  "separate the names by spaces",
		`<ended jobs="${star}"/>`:                "in a value is not a wildcard",
		`<ended jobs="${j}"/>`:                   "jobs: ${j} is not defined",
		`<file path=""/>`:                        "path: it is empty",
		`<file path="a/*.nc"/>`:                  "holds a wildcard",
		`<file path="${star}"/>`:                 "holds a wildcard",
		`<file path="[0-9].nc"/>`:                "holds a wildcard",
		`<file path="obs/$i.nc"/>`:               "write ${i} for a variable",
		`<file path="~/a"/>`:                     "starts with ~",
		`<file path="a" min-size="1"/>`:          "ambiguous without a unit",
		`<file path="a" age="1m"/>`:              `did you mean "min-age"?`,
		`<time at="2027-01-02 06:00"/>`:          "ambiguous without a time zone; write 2027-01-02 06:00Z",
		`<test/>`:                                "the <test> is empty",
		`<test every="0s">true</test>`:           "below the limit of 0.1s",
		"<test>cat &lt;&lt;END\nx</test>":        "never ends",
		`<taskdep task="m1"/>`:                   `did you mean "succeeded"?`,
		cmd:                                      `did you mean "test"?`,
		file + `</when><when>` + file:            "there is already a <when>",
		nested(language.MaxConditionDepth + 1):   "nested deeper than the limit of 32",

		strings.Repeat(file, language.MaxConditionParts+1): "more parts than the limit of 1000",
	} {
		loop := `<foreach var="i" range="1..3">` + when("x${i}", parts) + `</foreach>`
		files{"w.xml": short(`<param name="star" value="m*"/>` + members + loop)}.refused(t, nil, want)
	}
	half := strings.Repeat(file, language.MaxConditionParts/2+1)
	for body, want := range map[string]string{
		when("a", `<ended jobs="a"/>`):                                          "cycle: a → a",
		when("a", `<ended jobs="a*"/>`):                                         `"a*" matches no job`,
		when("a", `<not><started jobs="b"/></not>`) + `<job id="b" after="a" J`: "cycle: a → b → a",
		`<job id="a">` + file + cmd + `</job>`:                                  "move it into <when> or <hung>",
		`<job id="a" deadline="6h" J`:                                           "like +3h",

		`<foreach var="i" range="1..20000">` + when("a${i}", `<ended jobs="a*" at-least="9"/>`) + `</foreach>`: "cycle: a1 → a2 → a1",
		`<foreach var="i" values="1"><when>` + file + `</when><job id="a" J</foreach>`:                         "move it into <group> or <job>",
		`<group name="g"><when>` + half + `</when>` + when("a", half) + `</group>`:                             "more parts than the limit",
	} {
		files{"w.xml": short(body)}.refused(t, nil, want)
	}
}
