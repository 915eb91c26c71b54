package pbs

import (
	"fmt"
	"strings"
)

// options holds the values that each letter was given.
type options map[byte][]string

func (o options) has(letter byte) bool { return len(o[letter]) > 0 }

func (o options) last(letter byte) string {
	if !o.has(letter) {
		return ""
	}
	return o[letter][len(o[letter])-1]
}

// parse adds the options at the start of args, as getopt finds them, and returns the rest.
func (o options) parse(known string, args []string) ([]string, error) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		word := args[0][1:]
		if args = args[1:]; word == "-" {
			break
		}
		for word != "" {
			letter, value := word[0], ""
			word = word[1:]
			switch {
			case letter == ':' || !strings.Contains(known, string(letter)):
				return nil, fmt.Errorf("invalid option -- '%c'", letter)
			case !strings.Contains(known, string(letter)+":"):
			case word != "":
				value, word = word, ""
			case len(args) > 0:
				value, args = args[0], args[1:]
			default:
				return nil, fmt.Errorf("option requires an argument -- '%c'", letter)
			}
			o[letter] = append(o[letter], value)
		}
	}
	return args, nil
}

// options reads the command line, by getopt's list for each dialect. The lists leave out what is not modelled.
func (c *call) options(pbs, torque string) (o options, operands []string, ok bool) {
	o = options{}
	operands, err := o.parse(dialect(c.Server, pbs, torque), c.request.Args)
	if err != nil {
		c.usage(err.Error())
	}
	return o, operands, err == nil
}

func (c *call) usage(cause string) {
	c.fail(2, "%s\nusage: %s [options] ...\n       %[2]s --version", cause, c.request.Name)
}
