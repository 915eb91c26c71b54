package text

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A Printer is buffered output that knows whether it goes to a terminal. The
// first error in writing is kept for Flush to return.
type Printer struct {
	*bufio.Writer
	terminal *os.File // nil for anything else
	color    bool
}

// NewPrinter prints to out, in colour if that is a terminal and NO_COLOR is not set.
func NewPrinter(out io.Writer) *Printer {
	p := &Printer{Writer: bufio.NewWriterSize(out, 64<<10)}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.terminal = file
		p.color = os.Getenv("NO_COLOR") == ""
	}
	return p
}

// Print writes lines. A nil one is blank.
func (p *Printer) Print(lines ...Line) {
	for _, line := range lines {
		p.Text(p.Render(line) + "\n")
	}
}

// Text writes text as it is.
func (p *Printer) Text(text string) { _, _ = p.WriteString(text) }

// Render gives a line as this output shows it.
func (p *Printer) Render(line Line) string { return line.render(p.color) }

// IsTerminal tells whether the output can be redrawn in place.
func (p *Printer) IsTerminal() bool { return p.terminal != nil }

// Size is the terminal's present size, or the customary one where it tells none.
func (p *Printer) Size() (columns, rows int) {
	columns, rows, _ = term.GetSize(int(p.terminal.Fd()))
	return cmp.Or(max(0, columns), 80), cmp.Or(max(0, rows), 24)
}

// InBackground tells whether the shell has given the terminal to another process.
func (p *Printer) InBackground() bool {
	foreground, err := unix.IoctlGetUint32(int(p.terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground != 0 && int(foreground) != unix.Getpgrp()
}

// Unicode tells whether the user's locale shows more than ASCII.
func Unicode() bool {
	locale := cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG"))
	return strings.Contains(strings.ToLower(locale), "utf")
}
