package reader_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/presentation/reader"
)

func TestGlobsAndTheBundleThatRecordsThem(t *testing.T) {
	files{
		"p[1]/w.xml": short(`<param name="kind" value="*.fq"/><foreach csv="t.csv">
			<foreach var="f" glob="${d}/**/${kind}"><job id="${f_stem}" J</foreach></foreach>`),
		"p[1]/t.csv":        "d\nin*\n",
		"p[1]/in*/z.fq":     "",
		"p[1]/in*/s/a.1.fq": "",
		"p[1]/in*/._z.fq":   "",
		"p[1]/input/b.fq":   "",
	}.install(t)
	if err := os.Symlink("..", "p[1]/in*/s/loop"); err != nil {
		t.Fatal(err)
	}
	w, bundle, err := reader.Load("p[1]/w.xml", nil)
	if err != nil {
		t.Fatal(err)
	}
	checkOutline(t, w,
		"a.1[kind=*.fq d=in* f=p[1]/in*/s/a.1.fq f_name=a.1.fq f_stem=a.1]",
		"z[kind=*.fq d=in* f=p[1]/in*/z.fq f_name=z.fq f_stem=z]")

	_, _, err = reader.Load("p[1]/w.xml", map[string]string{"kind": "*.bam"})
	checkProblems(t, err, "p[1]/w.xml:2: glob: *matches no file")

	t.Chdir(t.TempDir())
	if again, err := reader.Read(bundle.Path, bundle, nil); err != nil || !reflect.DeepEqual(again, w) {
		t.Errorf("the bundle gives %+v, %v", again, err)
	}
}

func TestSpecialFilesAreRefused(t *testing.T) {
	files{"huge": ""}.install(t)
	if err := errors.Join(syscall.Mkfifo("pipe", 0o600), os.Truncate("huge", reader.MaxBytes+1)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"/dev/zero": "a pipe or a device", "pipe": "a pipe or a device", ".": "a folder", "absent": "no such file", "huge": "limit of 256M",
	} {
		_, _, err := reader.Load(path, nil)
		checkProblems(t, err, path+": cannot read it: *"+want)
	}
}

func TestTheSizeLimitCoversAllFilesTogether(t *testing.T) {
	bundle := files{"w.xml": overTable}.bundle()
	bundle.Files["t.csv"] = make([]byte, reader.MaxBytes)
	_, err := reader.Read("w.xml", bundle, nil)
	checkProblems(t, err, "limit of 256M together")
}

func TestConvertPrintsSluiceXMLAsUTF8(t *testing.T) {
	doc := `<?xml version="1.0" encoding="UTF-8"?><!-- é -->` + short(`<job id="a" J`)
	files{"good.xml": utf16(strings.Replace(doc, "UTF-8", "UTF-16", 1)), "bad.xml": wrap("")}.install(t)
	var out bytes.Buffer
	checkProblems(t, reader.Convert("bad.xml", nil, &out, io.Discard), "has no jobs")
	if err := reader.Convert("good.xml", nil, &out, io.Discard); err != nil || out.String() != doc {
		t.Errorf("got %q, %v", &out, err)
	}
}
