package text

const (
	// blockRows is how many rows a table holds before it prints them.
	blockRows = 1000
	// maxColumnWidth keeps one long cell from pushing every row off the screen.
	maxColumnWidth = 60
	gutter         = "  "
)

// A Table lines up columns. It prints in blocks, so that any number of rows fits
// in little memory; a later block may have wider columns.
type Table struct {
	out    *Printer
	header []string
	rows   [][]Line
	widths []int
}

// NewTable starts a table. Its header, if any, is printed with the first row.
func NewTable(out *Printer, header ...string) *Table {
	return &Table{out: out, header: header}
}

// Row adds a row.
func (t *Table) Row(cells ...Line) {
	if header := t.header; header != nil {
		t.header = nil
		titles := make([]Line, len(header))
		for i, title := range header {
			titles[i] = Faint.Of(title)
		}
		t.Row(titles...)
	}
	for i, cell := range cells {
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], min(cell.Width(), maxColumnWidth))
	}
	if t.rows = append(t.rows, cells); len(t.rows) >= blockRows {
		t.Flush()
	}
}

// Fact adds a row of a label and its value, unless the value is empty.
func (t *Table) Fact(label string, value Line) {
	if value.Width() > 0 {
		t.Row(Faint.Of("  "+label), value)
	}
}

// Empty tells whether no row has been added.
func (t *Table) Empty() bool { return t.widths == nil }

// Flush prints the rows that are held.
func (t *Table) Flush() {
	for _, cells := range t.rows {
		var line Line
		for i, cell := range cells {
			line = append(line, cell.Pad(t.widths[i])...)
			line = append(line, span{Plain, gutter})
		}
		t.out.Print(line)
	}
	t.rows = t.rows[:0]
}
