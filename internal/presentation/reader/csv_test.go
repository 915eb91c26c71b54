package reader_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/presentation/reader"
	"sluice/internal/workflow"
)

var overTable = wrap(`<foreach csv="t.csv"><job id="${sample}"><command>align "$reads" "$PATH" "$USER"</command></job></foreach>`)

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const clean = "sample,reads\na,é.fq\nb,\n"
	for name, text := range map[string]string{
		"clean":                   clean,
		"byte order mark":         "\uFEFF" + clean,
		"CRLF":                    strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                      strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 with tabs":        utf16(strings.ReplaceAll(clean, ",", "\t")),
		"Latin-1 with semicolons": "sample;reads\na;\xe9.fq\nb;",
		"a separator hint":        "sep=:\nsample:reads\na:é.fq\nb:\n",
		"blank rows":              "\n,,\nsample,reads\n\na,é.fq\n , \nb,\n\n",
		"spaces":                  " sample\u00a0, reads \n a , \"é.fq\"\nb, \n",
		"quotes":                  "\"sample\",\"reads\"\n\"a\",\"é.fq\"\n\"b\",\"\"\n",
		"empty columns":           "sample,reads,,\na,é.fq,,\nb,,,\n",
		"row numbers":             ",sample,reads\n0,a,é.fq\n1,b,\n",
		"a title":                 "Samples of May,\n\n" + clean,
		"comments":                "# sample,reads\n# a, b, c\nsample,reads\n# first batch\na,é.fq\nb,\n",
		"a commented header":      "#" + clean,
		"letter case":             "Sample,READS\na,é.fq\nb,\n",
	} {
		t.Run(name, func(t *testing.T) {
			checkOutline(t, files{"w.xml": overTable, "t.csv": text}.read(t, nil), "a[sample=a reads=é.fq]", "b[sample=b reads=]")
		})
	}
}

func TestColumnsMayResembleTheEnvironment(t *testing.T) {
	w := files{"w.xml": overTable, "t.csv": "sample,path,user\na,5\" disk,x;y\n"}.read(t, nil)
	checkOutline(t, w, `a[sample=a path=5" disk user=x;y]`)
}

func TestDoubtfulTablesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "t.csv: the table has no rows",
		"sample,reads\n,\n":               "t.csv:1: the table has no rows",
		"sample,reads\na,b,c\n":           "t.csv:2: the row has 3 values",
		"sep=,\nsample,reads\n\na\n":      "t.csv:4: the row has only 1 of the 2",
		"sample,reads\na,\"b\nc,d\n":      "t.csv:2: a value starts with a quote",
		"sample,reads\na,\"b\"c\nd,\"e\"": "t.csv:2: a value starts with a quote",
		"sample,reads\n#a,b\nc,d\n":       "t.csv:2: *may be a row or a comment",
		"a,b\nsample,reads\nc,d\n":        "t.csv:1: this looks like a row",
		"sample,n\n,kg\na,1\nb,2\n":       "t.csv:2: the row looks like units",
		"sample,n\na,1\nb,2\nTotal,3\n":   "t.csv:4: the row looks like a total",
		"sample\na\nsample\n":             "t.csv:3: the row repeats the header",
		"sample,sample\na,b\n":            "t.csv:1: *in the header twice",
		"sample,BASH_ENV\na,b\n":          "t.csv:1: column: BASH_ENV is reserved",
		"sample,PATH\na,b\n":              "t.csv:1: column: PATH is reserved",
		"1,2\n3,4\n":                      "t.csv:1: *the header names no variable",
		"sample,n\na,1\n,2\n":             "w.xml:1: id: ${sample} is empty in the row at t.csv:3",
		"sample,n\na,1\nb,2\n\na,3\n":     `w.xml:1: duplicate id "a": the rows at t.csv:2 and t.csv:5 both make it`,
		"smple,reads\na,b\n":              `w.xml:1: id: ${sample} is not defined; did you mean "smple"?`,
	} {
		t.Run(text, func(t *testing.T) { files{"w.xml": overTable, "t.csv": text}.refused(t, nil, want) })
	}
}

func TestColumnsThatAreNoNames(t *testing.T) {
	using := func(command string) files {
		return files{
			"w.xml": wrap(`<foreach csv="t.csv"><job id="${sample}"><command>` + command + `</command></job></foreach>`),
			"t.csv": "Sample #,Sample,Sample Notes,lib-type,Conc. (ng/µl),% GC,Größe,2nd,% GC,#\n1,a,fine,pe,2,41,3,4,5,6\n",
		}
	}
	checkOutline(t, using(`echo $# $2`).read(t, nil), "a[sample=a]")
	checkOutline(t, using(`echo $lib_type $sample_notes`).read(t, nil), "a[sample=a sample_notes=fine lib_type=pe]")
	using(`echo $lib-type`).refused(t, nil, `t.csv:1: *uses "lib-type"*write $lib_type`)
	using(`echo $Größe`).refused(t, nil, `t.csv:1: *uses "Größe"*rename the column`)
	using(`echo $gc`).refused(t, nil, `"gc" is in the header twice`)
}

func TestAColumnUsedInTwoSpellingsIsRefused(t *testing.T) {
	files{"w.xml": strings.Replace(overTable, "$reads", "$SAMPLE", 1), "t.csv": "sample\na\n"}.refused(t, nil,
		`t.csv:1: column: the header says "sample", but the loop at w.xml:1 uses SAMPLE`)
}

func TestAnyValueArrivesAsText(t *testing.T) {
	value := rapid.StringOf(rapid.SampledFrom([]rune("a\"',;\t|\n $(){}*#\\é")))
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(value, 1, 5).Draw(t, "values")
		var text bytes.Buffer
		out := csv.NewWriter(&text)
		out.Comma, out.UseCRLF = rapid.SampledFrom([]rune(",;\t")).Draw(t, "separator"), rapid.Bool().Draw(t, "crlf")
		rows := [][]string{{"sample", "reads"}}
		for i := range values {
			values[i] += "." // space at the end survives only in quotes
			rows = append(rows, []string{fmt.Sprint("s", i), values[i]})
		}
		if err := out.WriteAll(rows); err != nil {
			t.Fatal(err)
		}
		w, err := reader.Read("w.xml", files{"w.xml": overTable, "t.csv": text.String()}.bundle(), nil)
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range values {
			if got := w.VarsOf(workflow.JobIndex(i))[1].Value; got != want {
				t.Fatalf("%q arrived as %q", want, got)
			}
		}
	})
}
