package xmldoc

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// A Series is a compact form of many <job> elements in a row.
type Series struct {
	// Shapes hold what jobs have in common. Each starts with the attributes id and
	// after, and ends with a <command>.
	Shapes []*Element
	// Order gives each job's shape.
	Order []int32
	// Values holds, job after job: id, after, the command, and the value of each <env>.
	// An empty command is the same as that of the shape's last job.
	Values Values
}

// Values is texts that each end in a NUL, which is quicker to send than a slice.
type Values string

// Next takes the first text off.
func (v *Values) Next() string {
	text, rest, _ := strings.Cut(string(*v), "\x00")
	*v = Values(rest)
	return text
}

// unfolded yields the elements that e stands for.
func (e *Element) unfolded() iter.Seq[*Element] {
	if e.Series == nil {
		return slices.Values([]*Element{e})
	}
	return func(yield func(*Element) bool) {
		values, commands := e.Series.Values, make([]string, len(e.Series.Shapes))
		for _, shape := range e.Series.Order {
			job := e.Series.Shapes[shape].clone()
			last := len(job.Children) - 1
			job.Attrs[0].Value, job.Attrs[1].Value = values.Next(), values.Next()
			commands[shape] = cmp.Or(values.Next(), commands[shape], job.Children[last].Text)
			job.Children[last].Text = commands[shape]
			if job.Attrs[1].Value == "" {
				job.Attrs = slices.Delete(job.Attrs, 1, 2)
			}
			for _, child := range job.Children {
				if child.Name == "env" {
					child.Attrs[1].Value = values.Next()
				}
			}
			if !yield(job) {
				return
			}
		}
	}
}

func (e *Element) clone() *Element {
	c := *e
	c.Attrs, c.Children = slices.Clone(e.Attrs), slices.Clone(e.Children)
	for i, child := range c.Children {
		c.Children[i] = child.clone()
	}
	return &c
}
