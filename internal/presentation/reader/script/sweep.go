package script

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
)

var sweepKeywords = append([]string{"max_jobs"}, taskKeywords...)

// sweep makes a group with a task for each combination of the values of some variables.
func (s *session) sweep(c call) (starlark.Value, error) {
	var name string
	var over starlark.Value
	model := new(node)
	options, err := c.split(sweepKeywords, "name", &name, "command", &model.command, "over", &over)
	if err != nil {
		return nil, err
	}
	var ofGroup, ofTasks []starlark.Tuple
	for _, option := range options {
		if name := nameOf(option); name == "max_jobs" || name == "after" || name == "when" {
			ofGroup = append(ofGroup, option)
		} else {
			ofTasks = append(ofTasks, option)
		}
	}
	variables, axes, err := axesOf(over)
	if err != nil {
		return nil, c.fault("over", err)
	}
	if err := s.findShape(c, model, ofTasks); err != nil {
		return nil, err
	}
	for _, variable := range variables {
		if slices.Contains(model.shape.variables, variable) {
			return nil, fmt.Errorf("sweep: %s is in both env and over; keep one", variable)
		}
	}
	model.shape = new(*model.shape)
	model.shape.variables = slices.Concat(model.shape.variables, variables)

	made, chosen := len(s.nodes), make([]int, len(axes))
	for more := true; more; more = advance(chosen, axes) {
		n := new(*model)
		n.values = append(make([]string, 0, len(model.shape.variables)), model.values...)
		for axis, i := range chosen {
			n.values = append(n.values, axes[axis][i])
		}
		n.name = name + "-" + strings.Join(n.values[len(model.values):], "-")
		if err := s.addTask(c, n, nil); err != nil {
			return nil, err
		}
	}
	return s.groupOf(c, name, s.nodes[made:], ofGroup)
}

func axesOf(over starlark.Value) (variables []string, axes [][]string, err error) {
	err = entries(over, func(variable string, v starlark.Value) error {
		values, err := scalars(v)
		if err == nil && values == nil {
			err = errors.New("there are no values")
		}
		variables, axes = append(variables, variable), append(axes, values)
		return err
	})
	if err == nil && axes == nil {
		err = errors.New(`it names no variable; write it like {"rate": [1, 2]}`)
	}
	return variables, axes, err
}

// advance goes to the next combination, the last axis changing fastest, if there is one.
func advance(chosen []int, axes [][]string) bool {
	for axis, values := range slices.Backward(axes) {
		if chosen[axis] = (chosen[axis] + 1) % len(values); chosen[axis] != 0 {
			return true
		}
	}
	return false
}
