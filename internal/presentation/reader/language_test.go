package reader_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/workflow"
)

// short writes J for a job's command and end tag.
func short(body string) string { return wrap(strings.ReplaceAll(body, " J", ">"+cmd+"</job>")) }

func TestExpansion(t *testing.T) {
	for name, c := range map[string]struct {
		body string
		want []string
	}{
		"a range includes both ends": {`<foreach var="i" range="-1..1"><job id="j${i}" J</foreach>`, []string{"j-1[i=-1]", "j0[i=0]", "j1[i=1]"}},
		"a range pads, steps and descends": {
			`<foreach var="i" range="010..1" step="4"><job id="${i}" J</foreach>`, []string{"010[i=010]", "006[i=006]", "002[i=002]"}},
		"a range from zero is not padded": {`<foreach var="i" range="0..10" step="10"><job id="${i}" J</foreach>`, []string{"0[i=0]", "10[i=10]"}},
		"an inner range uses the outer variable": {
			`<foreach var="n" range="2..1"><foreach var="i" range="1..${n}"><job id="${n}.${i}" J</foreach></foreach>`,
			[]string{"2.1[n=2 i=1]", "2.2[n=2 i=2]", "1.1[n=1 i=1]"}},
		"a negative step descends from a variable": {
			`<foreach var="n" range="1..2"><foreach var="i" range="${n}..1" step="-1"><job id="${n}.${i}" J</foreach></foreach>`,
			[]string{"1.1[n=1 i=1]", "2.2[n=2 i=2]", "2.1[n=2 i=1]"}},
		"commas that are meant": {
			`<param name="p" value="a,b"/><foreach var="v" values="${p}"><foreach var="d" values="1,5"><foreach var="w" values="a,b c,d">
			<job id="${w}" J</foreach></foreach></foreach>`, []string{"a,b[p=a,b v=a,b d=1,5 w=a,b]", "c,d[p=a,b v=a,b d=1,5 w=c,d]"}},
		"a lone parameter is split into values": {
			`<param name="p" value="a b"/><foreach var="v" values="${p} x${p}"><job id="${v}" J</foreach>`,
			[]string{"a[p=a b v=a]", "b[p=a b v=b]", "xa b[p=a b v=xa b]"}},
		"a value with a space is one name in after": {
			`<param name="p" value="a b"/><job id="${p}" J<job id="z" after="${p}" J`, []string{"a b[p=a b]", "z<a b[p=a b]"}},
		"an empty value in after is no dependency": {`<param name="p" value=""/><job id="a" after="${p}" J`, []string{"a[p=]"}},
		"values are not substituted again": {
			`<param name="a" value="$${b}"/><param name="b" value="${a}$$${a}$"/><job id="j" J`, []string{"j[a=${b} b=${b}$${a}$]"}},
		"inner variables win": {
			`<param name="v" value="p"/><env name="E" value="1"/><foreach var="v" values="l"><defaults><env name="E" value="2${v}"/></defaults>
			<job id="a" J<job id="b"><env name="E" value="3"/>` + cmd + `</job></foreach><job id="c" J`,
			[]string{"a[v=l E=2l]", "b[v=l E=3]", "c[v=p E=1]"}},
		"env may set PATH, unexpanded":  {`<env name="PATH" value="$HOME/bin"/><job id="a" J`, []string{"a[PATH=$HOME/bin]"}},
		"after may name a later job":    {`<job id="a" after="b b" J<job id="b" J`, []string{"a<b", "b"}},
		"a pattern passes over its job": {`<job id="a" J<job id="b" J<job id="z" after="*" J`, []string{"a", "b", "z<a<b"}},
		"a group's pattern passes over its jobs": {
			`<job id="a" J<group name="g" after="*"><job id="y" J<job id="z" J</group>`, []string{"a", "y<a", "z<a"}},
		"groups nest, wait and are waited for": {
			`<job id="a" J<group name="g" after="a"><job id="b" J<group name="h"><job id="c" J</group></group><job id="y" after="g" J<job id="z" after="h" J`,
			[]string{"a", "b<a", "c<a", "y<b<c", "z<c"}},
		"a serial loop orders whole iterations": {
			`<foreach var="i" range="1..3" serial="true"><job id="a${i}" J<job id="b${i}" J</foreach>`,
			[]string{"a1[i=1]", "b1[i=1]", "a2<a1<b1[i=2]", "b2<a1<b1[i=2]", "a3<a2<b2[i=3]", "b3<a2<b2[i=3]"}},
	} {
		t.Run(name, func(t *testing.T) { checkOutline(t, files{"w.xml": short(c.body)}.read(t, nil), c.want...) })
	}
}

func TestEverySettingReachesTheTemplate(t *testing.T) {
	w := files{"w.xml": `<workflow name="n${x}" priority="-3" max-jobs="7">
  <param name="x"/><param name="mods" value="gcc/12 mpi"/>
  <group name="g" max-jobs="2">
    <job id="a" cores="4" nodes="2" gpus="1" estimate="0s" priority="5" account="lab" retries="2" retry-delay="30s"
         max-memory="8G" max-walltime="1d" restartable="false" dir="out" shell="python3 -u" image="i.sif">
      <slurm option="--constraint" value="${x}"/><slurm option="exclusive"/><slurm option="qos" value=""/><module name="fftw"/><pbs option="-l" value="place=free"/>
      <command>
        echo "${x}" &amp;&amp; <!-- note --><![CDATA[cat <f]]>
      </command>
    </job>
    <defaults memory="2G"/>
  </group>
  <defaults memory="1G" walltime="1h" queue="q" modules="${mods}"><slurm option="constraint" value="old"/><slurm option="qos" value="low"/><pbs option="l" value="place=pack,arch=a"/></defaults>
  <job id="b" modules="" image="docker://alpine">` + cmd + `</job>
</workflow>`}.read(t, map[string]string{"x": "a&b c"})

	want := workflow.Template{
		Source:    workflow.Position{File: "w.xml", Line: 4},
		Resources: workflow.Resources{Nodes: 2, Cores: 4, GPUs: 1, Memory: 2 * workflow.GiB, Walltime: time.Hour},
		Retry:     workflow.Retry{Times: 2, Delay: 30 * time.Second, MaxMemory: 8 * workflow.GiB, MaxWalltime: 24 * time.Hour, NotRestartable: true},
		Priority:  5, Queue: "q", Account: "lab", Dir: "out", Image: "i.sif",
		Options: []workflow.Option{
			{System: workflow.PBS, Name: "l arch", Value: "a"}, {System: workflow.Slurm, Name: "constraint", Value: "a&b c"},
			{System: workflow.Slurm, Name: "exclusive"}, {System: workflow.PBS, Name: "l place", Value: "free"},
		},
		Shell:   []string{"python3", "-u"},
		Modules: []string{"gcc/12", "mpi", "fftw"},
	}
	if got := *w.TemplateOf(0); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if b := w.TemplateOf(1); b.Modules != nil || b.Image != "docker://alpine" || b.Resources.Memory != workflow.GiB || len(b.Options) != 4 {
		t.Errorf("b is %+v", b)
	}
	if got := w.CommandOf(0); got != `echo "${x}" && cat <f` {
		t.Errorf("the command is %q", got)
	}
	if w.Name != "na&b c" || w.Priority != -3 || w.MaxJobs != 7 || w.Groups[w.Jobs[0].Group] != (workflow.Group{Name: "g", MaxJobs: 2}) {
		t.Errorf("the workflow is %+v", w)
	}
	if w.Predicted(0) != 0 || w.Predicted(1) != time.Hour {
		t.Errorf("the predictions are %v and %v", w.Predicted(0), w.Predicted(1))
	}
}

func TestLoopMembersShareTables(t *testing.T) {
	w := files{"w.xml": short(`<foreach var="i" range="1..50"><foreach var="n" values="1 2">
		<job id="a${i}-${n}" cores="${n}" estimate="${i}s" J<job id="b${i}-${n}" after="a*" J</foreach></foreach>`)}.read(t, nil)
	if got := []int{len(w.Jobs), len(w.Commands), len(w.Templates), len(w.Joins)}; !slices.Equal(got, []int{200, 1, 3, 1}) {
		t.Errorf("jobs, commands, templates and joins number %v", got)
	}
	if w.Name != "w" || w.TemplateOf(198).Resources.Cores != 2 || w.Predicted(198) != 50*time.Second {
		t.Errorf("%s's job is %+v with %+v", w.Name, w.Jobs[198], w.TemplateOf(198))
	}
}

func TestIncludes(t *testing.T) {
	w := files{
		"w.xml": short(`<param name="site" value="x"/><param name="ref" value="mine"/><include file="lib/${site}.xml"/><defaults cores="2"/>
			<foreach var="i" values="1 2"><include file="lib/step.xml"/></foreach>`),
		"lib/x.xml":    wrap(`<param name="ref" value="theirs"/><defaults cores="8" dir="scratch"/>`),
		"lib/step.xml": short("\n" + `<foreach csv="t.csv"><job id="${s}${i}" J</foreach>`),
		"lib/t.csv":    "s\na\n",
	}.read(t, nil)
	checkOutline(t, w, "a1[site=x ref=mine i=1 s=a]", "a2[site=x ref=mine i=2 s=a]")
	if got := w.TemplateOf(0); got.Source.String() != "lib/step.xml:2" || got.Dir != "lib/scratch" || got.Resources.Cores != 2 {
		t.Errorf("the template is %+v", got)
	}
}

func TestEncodingsOfXML(t *testing.T) {
	doc := short("\r\n" + `<job id="é" J`)
	latin1 := strings.ReplaceAll(doc, "é", "\xe9")
	for name, text := range map[string]string{
		"byte order mark":          "\uFEFF" + doc,
		"UTF-16":                   utf16(`<?xml version="1.0" encoding="UTF-16"?>` + doc),
		"UTF-16 without a mark":    utf16(doc)[2:],
		"UTF-8 that claims UTF-16": `<?xml version="1.0" encoding="utf-16"?>` + doc,
		"declared Latin-1":         `<?xml version='1.0' encoding='ISO-8859-1'?>` + latin1,
		"undeclared Latin-1":       latin1,
		"UTF-8 after much ASCII":   "<!--" + strings.Repeat(" ", 5000) + "-->" + doc,
		"namespaces":               strings.Replace(doc, "<workflow", `<workflow xmlns="u" xmlns:xsi="v" xsi:schemaLocation="w"`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			w := files{"w.xml": text}.read(t, nil)
			if checkOutline(t, w, "é"); w.TemplateOf(0).Source.Line != 2 {
				t.Errorf("the job is at %v", w.TemplateOf(0).Source)
			}
		})
	}
}

func utf16(text string) string {
	var encoded []byte
	for _, r := range "\uFEFF" + text {
		encoded = append(encoded, byte(r), byte(r>>8))
	}
	return string(encoded)
}
