package reader_test

import (
	"reflect"
	"testing"
	"time"

	"sluice/internal/workflow"
)

func TestHooks(t *testing.T) {
	f := files{
		"w.xml": short(`<param name="chat" value=""/>
			<hook on="Failure, stall" timeout="30s"><command>
				cat &lt;&lt;END
				$SLUICE_TEXT
				END
			</command></hook>
			<include file="more.xml"/><job id="a" J`),
		"more.xml": wrap(`<hook on="completion" url="${chat}"/>`),
	}
	want := []workflow.Hook{
		{
			Source: workflow.Position{File: "w.xml", Line: 2}, On: []workflow.EventKind{workflow.Failure, workflow.Stall},
			Command: "cat <<END\n$SLUICE_TEXT\nEND", Timeout: 30 * time.Second,
		},
		{Source: workflow.Position{File: "more.xml", Line: 1}, On: []workflow.EventKind{workflow.Completion}, URL: "https://chat.invalid/a?b=c"},
	}
	if got := f.read(t, map[string]string{"chat": want[1].URL}).Hooks; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if got := f.read(t, nil).Hooks; !reflect.DeepEqual(got, want[:1]) {
		t.Errorf("with an empty parameter, got %+v", got)
	}
}

func TestBadHooks(t *testing.T) {
	for element, want := range map[string]string{
		`<hook>` + cmd + `</hook>`:                                   "lacks the attribute on",
		`<hook on="">` + cmd + `</hook>`:                             "on: it names no event",
		`<hook on="success">` + cmd + `</hook>`:                      `"success" is no event for a hook; choose from failure, stall and completion`,
		`<hook on="stall" timeout="30">` + cmd + `</hook>`:           "ambiguous without a unit",
		`<hook on="stall"/>`:                                         "the hook has nothing to do",
		`<hook on="stall" command="date"/>`:                          "write it as an element",
		`<hook on="stall" url=""/>`:                                  "url: it is no web address",
		`<hook on="stall" url="chat.invalid/x"/>`:                    "url: it is no web address",
		`<hook on="stall" url="http://a.invalid">` + cmd + `</hook>`: "more than one <command> or url",
		`<group name="g"><hook on="stall"/><job id="b" J</group>`:    "move it into <workflow>",
	} {
		files{"w.xml": short(element + `<job id="a" J`)}.refused(t, nil, want)
	}
}
