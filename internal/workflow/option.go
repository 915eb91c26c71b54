package workflow

import (
	"fmt"
	"regexp"
	"strings"
)

// An Option is a raw option for one batch system; other sites ignore it.
type Option struct {
	System SiteKind `cbor:"1,keyasint,omitempty"`
	// Name has no dashes. Each setting of qsub's -l or -W is an option, such as "l place".
	Name  string `cbor:"2,keyasint,omitempty"`
	Value string `cbor:"3,keyasint,omitempty"` // empty for a switch
}

// Flag is the option's name as its system's command takes it.
func (o Option) Flag() string {
	if o.System == PBS {
		return "-" + o.Name
	}
	return "--" + o.Name
}

var (
	qsubOption  = regexp.MustCompile(`(?s)^-([A-Za-z])\s*(.*)$`)
	qsubSetting = regexp.MustCompile(`(?:^|,)([A-Za-z][\w.-]*)=`)
)

// ParseOptions reads an option as it is typed after a system's command to submit.
func ParseOptions(system SiteKind, text string) ([]Option, error) {
	if system != PBS {
		name, value, _ := strings.Cut(strings.TrimLeft(text, "-"), "=")
		return []Option{{system, name, value}}, nil
	}
	m := qsubOption.FindStringSubmatch(text)
	if m == nil {
		return nil, fmt.Errorf(`%q is not an option of qsub; write it like "-l place=scatter"`, text)
	}
	letter, value := m[1], m[2]
	if letter != "l" && letter != "W" {
		return []Option{{system, letter, value}}, nil
	}
	settings := qsubSetting.FindAllStringSubmatchIndex(value, -1)
	if len(settings) == 0 || settings[0][0] != 0 {
		return nil, fmt.Errorf("-%s takes NAME=VALUE, not %q", letter, value)
	}
	options := make([]Option, len(settings))
	for i, at := range settings {
		end := len(value)
		if i+1 < len(settings) {
			end = settings[i+1][0]
		}
		options[i] = Option{system, letter + " " + value[at[2]:at[3]], value[at[1]:end]}
	}
	return options, nil
}
