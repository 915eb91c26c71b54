package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const rootSections = `.SH EXIT STATUS
0 is success, 1 a failed run or another failure, 2 bad usage or input, 3 an engine that cannot be reached, and 130 an interruption.
.SH FILES
.TP
.IR ~/.config/sluice/config.toml ", " /etc/sluice/config.toml
Sites and other settings.
.TP
.I ~/.local/state/sluice
The engine's state and log. SLUICE_HOME names another folder, for a separate engine.
.TP
.IR PREFIX /share/sluice
The full manual, examples and the workflow schema. The packages have /usr as the prefix.
`

func writePage(w io.Writer, c *cobra.Command) {
	fmt.Fprintf(w, ".TH %s 1 \"\" \"Sluice %s\" \"Sluice Manual\"\n.nh\n.ad l\n", strings.ToUpper(pageName(c)), c.Root().Version)
	fmt.Fprintf(w, ".SH NAME\n%s \\- %s\n", pageName(c), escape(c.Short))
	usage := c.UseLine()
	if c.HasSubCommands() {
		usage = c.CommandPath() + " COMMAND"
	}
	fmt.Fprintf(w, ".SH SYNOPSIS\n\\fB%s\\fR%s\n", c.CommandPath(), escape(strings.TrimPrefix(usage, c.CommandPath())))
	fmt.Fprintf(w, ".SH DESCRIPTION\n%s\n", strings.ReplaceAll(escape(cmp.Or(c.Long, c.Short+".")), "\n\n", "\n.PP\n"))
	if c.HasAvailableSubCommands() {
		fmt.Fprintln(w, ".SH COMMANDS")
		for _, child := range children(c) {
			fmt.Fprintf(w, ".TP\n.BR %s (1)\n%s\n", escape(pageName(child)), escape(child.Short))
		}
	}
	if c.HasAvailableFlags() || c.HasAvailableInheritedFlags() {
		fmt.Fprintln(w, ".SH OPTIONS")
		for _, flags := range []*pflag.FlagSet{c.LocalFlags(), c.InheritedFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) { writeFlag(w, flag) })
		}
	}
	if c.HasExample() {
		fmt.Fprintf(w, ".SH EXAMPLES\n.nf\n%s\n.fi\n", escape(c.Example))
	}
	if c.HasParent() {
		fmt.Fprintf(w, ".SH SEE ALSO\n.BR %s (1)\n", escape(pageName(c.Parent())))
	} else {
		fmt.Fprint(w, rootSections)
	}
}

func writeFlag(w io.Writer, flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	names := "--" + flag.Name
	if flag.Shorthand != "" {
		names = "-" + flag.Shorthand + ", " + names
	}
	value, usage := pflag.UnquoteUsage(flag)
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	fmt.Fprintf(w, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", escape(names), escape(value), escape(usage))
}

// escape keeps roff from reading text as requests, and from prettifying what a reader may paste into a shell.
func escape(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "\n.", "\n\\&.").Replace("\n" + text)
	return text[1:]
}

func pageName(c *cobra.Command) string { return strings.ReplaceAll(c.CommandPath(), " ", "-") }

func children(c *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(c.Commands()), func(child *cobra.Command) bool { return !child.IsAvailableCommand() })
}
