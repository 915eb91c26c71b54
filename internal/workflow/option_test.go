package workflow

import (
	"fmt"
	"testing"
)

func TestParseOptions(t *testing.T) {
	for text, want := range map[string]string{
		"-P lab 4":                           "[{pbs P lab 4}] <nil>",
		"-lselect=2:ncpus=4,place=scatter":   "[{pbs l select 2:ncpus=4} {pbs l place scatter}] <nil>",
		"-W stagein=a@h:b,c@h:d,depend=on:1": "[{pbs W stagein a@h:b,c@h:d} {pbs W depend on:1}] <nil>",
		"-l scatter":                         `[] -l takes NAME=VALUE, not "scatter"`,
		"--qos=high":                         `[] "--qos=high" is not an option of qsub; write it like "-l place=scatter"`,
	} {
		if got := fmt.Sprint(ParseOptions(PBS, text)); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}
