package reader_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAllProblemsAreListedOnce(t *testing.T) {
	files{"w.xml": short(`
		<jbo id="x"/>
		<job id="a" core="2" memory="16" J
		<job id="a" J
		<foreach var="sample" range="1..500">
			<job id="b${sample}" after="nothing${sample} indx" walltime="10:00" queue="${smaple}" J
		</foreach>
		<job id="index" after="z" J
		<job id="z" after="index" J`)}.refused(t, map[string]string{"ref": "x"},
		`w.xml: --set names the unknown parameter "ref"`,
		`w.xml:2: unknown element <jbo> in <workflow>; did you mean "job"?`,
		`w.xml:3: <job> has no attribute "core"; did you mean "cores"?`,
		`w.xml:3: memory: "16" is ambiguous without a unit; write 16M or 16G`,
		`w.xml:4: duplicate id "a", first used at w.xml:3`,
		`w.xml:6: walltime: "10:00" is ambiguous`,
		`w.xml:6: queue: ${smaple} is not defined; did you mean "sample"?`,
		`w.xml:6: after: "nothing1" matches no job`,
		`w.xml:6: after: "indx" matches no job or group; did you mean "index"?`,
		`w.xml:8: dependency cycle: index → z → index`,
	)
}

// mistakes maps the content of a workflow to its only problem.
var mistakes = map[string]string{
	``:                              "the <workflow> has no jobs",
	`<job id="a"/>`:                 "the job has no <command>",
	`<job id="a">date</job>`:        `stray text "date"; put a job's command in <command>`,
	`<job id="a" depends="b" J`:     `did you mean "after"?`,
	`<job id="a" cores="0" J`:       "from 1 to",
	`<job id="a" memory="0G" J`:     "is zero",
	`<job id="a" queue="a b" J`:     "white space",
	`<job id="a" modules="-f" J`:    "starts with a dash",
	`<job id="a" image="--x" J`:     "starts with a dash",
	`<job id="a b" J`:               "white space",
	`<job id="a*" J`:                "kept for patterns",
	`<job id="" J`:                  "empty",
	`<job id="${a" J`:               `"${a" is not a ${name}`,
	`<job id="a" after="a" J`:       "cycle: a → a",
	`<job id="a" after="a*" J`:      `"a*" matches no job`,
	`<job id="a" id="b" J`:          "id is given twice",
	`<job id="a" gpus="a100:2" J`:   `<slurm option="gres" value="gpu:a100:2"/>`,
	`<job id="a" dir="~/out" J`:     "starts with ~*write the full path",
	`<job id="a" image="$HOME/i" J`: "starts with $HOME*write the full path",
	`<job id="a" dir="${HOME}/i" J`: "write the full path",
	`<include file="~/w.xml"/>`:     "starts with ~",

	`<foreach csv="~/t.csv"><job id="a" J</foreach>`:                                         "starts with ~",
	`<foreach var="f" glob="$HOME/*"><job id="a" J</foreach>`:                                "starts with $HOME",
	`<foreach var="s" values="a,b,c"><job id="${s}" J</foreach>`:                             "commas do not separate*<param>",
	`<foreach var="s" values="a, b, c"><job id="${s}" J</foreach>`:                           "commas do not separate",
	`<foreach var="s" values="a b"><job id="x-$s" J</foreach>`:                               "write ${s} for a variable",
	`<foreach var="s" values="a b"><job id="x-{s}" J</foreach>`:                              "write ${s} for a variable",
	`<foreach var="s" values="1 2"><job id="x${s}" cores="$s" J</foreach>`:                   "write ${s} for a variable",
	`<param name="n" value="0"/><foreach var="i" range="1..${n}"><job id="${i}" J</foreach>`: `"1..0" ends below its start`,
	`<job id="a" priority="1000001" J`:                                                       "from -1000000 to 1000000",
	`<job id="a" memory="2G" max-memory="1G" J`:                                              "max-memory 1G is below memory 2G",
	`<job id="a"><command> </command></job>`:                                                 "is empty",
	`<job id="a"><comand>x</comand></job>`:                                                   `did you mean "command"?`,
	`<job id="a"><cores>2</cores>` + cmd + `</job>`:                                          "write it as an attribute",
	`<job id="a">` + cmd + cmd + `</job>`:                                                    "second <command>",
	`<job id="a"><command>a && b</command></job>`:                                            "not well-formed*&amp;",
	`<job id="a"><command>a</job>`:                                                           "found </job> while <command> of line 1 is open",
	`<group name="g"><param name="p" value=""/><job id="a" J</group>`:                        "<param> cannot stand in <group>; move it into <workflow>",
	`<group name="a"><job id="a" J</group>`:                                                  "jobs and groups share their names",
	`<group name="g"><job id="a" after="g" J</group>`:                                        "cycle: a → a",
	`<param name="n"/><foreach var="i" range="1..${n}"><job id="a" J</foreach>`:              "n has no value; give one with --set n=",
	`<param name="LD_PRELOAD" value=""/><job id="a" J`:                                       "LD_PRELOAD is reserved",
	`<param name="a-b" value=""/><job id="a" J`:                                              "not a variable's name",
	`<param name="p" value="1"/><param name="p" value="2"/><job id="a" J`:                    "already has another value",
	`<param name="p" value="*"/><job id="a" J<job id="b" after="${p}" J`:                     "not a wildcard",
	`<env name="SLUICE_CORES" value="1"/><job id="a" J`:                                      "SLUICE_CORES is reserved",
	`<env name="PATH" value="/x:${PATH}"/><job id="a" J`:                                     "use the environment in the command",
	`<defaults cores="1"/><job id="a" J<defaults cores="2"/><job id="b" J`:                   "already has a default",
	`<defaults><pbs option="place" value="x"/></defaults><job id="a" J`:                      "not the letter of an option",
	`<defaults><pbs option="l" value="scatter"/></defaults><job id="a" J`:                    "takes NAME=VALUE",
	`<defaults><slurm option="C x"/></defaults><job id="a" J`:                                "not the name of a long option",
	`<defaults><slurm option="qos" value="a&#10;b"/></defaults><job id="a" J`:                "line break",
	`<foreach var="UID" range="1..2"><job id="a${UID}" J</foreach>`:                          "UID is reserved",
	`<foreach var="i" range="1..9"><job id="a" J</foreach>`:                                  "a loop makes it more than once",
	`<foreach var="i" range="1..9"/>`:                                                        "the <foreach> has no jobs",
	`<foreach range="1..9"><job id="a" J</foreach>`:                                          "lacks the attribute var",
	`<foreach var="i" range="1..9" values="a"><job id="a" J</foreach>`:                       "exactly one of",
	`<foreach var="i" range="1..9" step="0"><job id="a" J</foreach>`:                         "step:",
	`<foreach var="i" values=" "><job id="a" J</foreach>`:                                    "the list is empty",
	`<foreach var="i" range="1..999"><job id="a${i}" after="a*" J</foreach>`:                 "cycle: a1 → a2 → a1",
	`<foreach var="i" range="1-9"><job id="a${i}" J</foreach><job id="z" after="a1 a*" J`:    "not a range",
	`<include file="absent.xml"/><job id="a" after="theirs" J`:                               `cannot read "absent.xml"`,
	`<include file="./w.xml"/>`:                                                              "includes form a cycle: w.xml → w.xml",
}

func TestEachMistakeGivesOneProblem(t *testing.T) {
	for body, want := range mistakes {
		t.Run(body, func(t *testing.T) { files{"w.xml": short(body)}.refused(t, nil, "w.xml:1: *"+want) })
	}
}

func TestDocumentsThatAreNoWorkflow(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "w.xml:1: the file is empty",
		"rule all:":                          "neither XML nor a JSON object",
		"\n<html/>":                          "w.xml:2: the root element is <html>",
		"<workflow>\n<job>\n":                "w.xml:2: the file ends while <job> of line 2 is open",
		"<workflow/>\n<workflow/>":           "w.xml:2: <workflow> stands after the end",
		"<workflow/>\n\nx":                   "w.xml:3: there is text outside",
		"<workflow>\n\x00":                   "w.xml:2: the file holds a NUL byte",
		`<?xml version="1.0" encoding="x"?>`: `unknown encoding "x"`,
		`<!DOCTYPE w [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><workflow name="&b;"/>`: "w.xml:1: &b; is an entity, and declared entities are not read",
		`<!DOCTYPE w [<!ENTITY a "aa">]><workflow>a && b</workflow>`:                "not well-formed*&amp;",
	} {
		t.Run(text, func(t *testing.T) { files{"w.xml": text}.refused(t, nil, want) })
	}
}

func TestGivenValuesAreChecked(t *testing.T) {
	files{"w.xml": short(`<param name="genome" value=""/><param name="q" value=""/><job id="a" J`)}.refused(t,
		map[string]string{"genom": "x", "q": "a\x00"}, `did you mean "genome"?`, "w.xml:1: param:*NUL")
	files{"w.xml": short(`<param name="q"/><job id="a" J`)}.refused(t, map[string]string{"q": "\xe9"}, "not valid UTF-8")
}

func TestLinesAreRightInALargeDocument(t *testing.T) {
	var body strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&body, "<!-- <job>\n--><job\nid='j%d' J\n", i)
	}
	w := files{"w.xml": short(body.String())}.read(t, nil)
	for i, job := range w.Jobs {
		if line := w.Templates[job.Template].Source.Line; job.ID != fmt.Sprint("j", i) || line != 3*i+2 {
			t.Fatalf("job %d is %s at line %d", i, job.ID, line)
		}
	}
	if len(w.Jobs) != 5000 {
		t.Errorf("there are %d jobs", len(w.Jobs))
	}
}

func TestLimits(t *testing.T) {
	doubling := `<param name="p0" value="12345678"/>`
	for i := range 40 {
		doubling += fmt.Sprintf(`<param name="p%d" value="${p%d}${p%d}"/>`, i+1, i, i)
	}
	long := strings.Repeat("x", 100<<10)
	for name, c := range map[string]struct{ body, want string }{
		"a product of ranges": {
			strings.Repeat(`<foreach var="i" range="1..1000">`, 9) + `<job id="a" J` + strings.Repeat(`</foreach>`, 9), "limit of 2000000 jobs"},
		"one huge range": {`<foreach var="i" range="-999999999999999999..999999999999999999"><job id="a" J</foreach>`, "limit of 2000000 jobs"},
		"a range that depends on a loop": {
			`<foreach var="n" values="3000000"><foreach var="i" range="1..${n}"><job id="a" J</foreach></foreach>`, "limit of 2000000 jobs"},
		"depth":               {strings.Repeat(`<group>`, 70), "nested deeper than the limit of 64"},
		"written jobs":        {strings.Repeat("<job />", 2_000_001), "limit of 2000000 jobs"},
		"elements":            {strings.Repeat("<a/>", 16_000_000), "limit of 16000000 elements"},
		"includes":            {`<job id="a" J` + strings.Repeat(`<include file="empty.xml"/>`, 1001), "limit of 1000"},
		"doubling parameters": {doubling + `<job id="a" J`, "longer than the limit of 120K"},
		"a long command":      {`<job id="a"><command>` + long + long + `</command></job>`, "longer than the limit of 120K"},
		"a long id":           {`<job id="` + long[:256] + `" J`, "limit of 255 bytes"},
		"links": {`<foreach var="i" range="1..100000"><job id="a${i}" J</foreach><group name="g" after="` + strings.Repeat("a1 ", 501) +
			`"><foreach var="i" range="1..100000"><job id="b${i}" J</foreach></group>`, "limit of 50000000 links"},
		"expanded bytes": {`<foreach var="v" values="` + long + `"><foreach var="i" range="1..100000"><job id="a${i}" dir="${v}" J</foreach></foreach>`,
			"expands to more than the limit of 2G"},
	} {
		t.Run(name, func(t *testing.T) {
			files{"w.xml": short(c.body), "empty.xml": wrap("")}.refused(t, nil, c.want)
		})
	}
}

func TestTheListOfProblemsIsCapped(t *testing.T) {
	want := append(strings.Fields(strings.Repeat("<x> ", 100)), "more problems than these 100")
	files{"w.xml": wrap(strings.Repeat("<x/>\n", 5000))}.refused(t, nil, want...)
}
