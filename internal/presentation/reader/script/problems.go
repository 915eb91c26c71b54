package script

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/workflow"
)

func position(at syntax.Position) workflow.Position {
	return workflow.Position{File: at.Filename(), Line: int(at.Line)}
}

// explain gives the innermost cause of an error, with its place.
func (s *session) explain(err error) (problems workflow.Problems) {
	if problems, ok := errors.AsType[workflow.Problems](err); ok {
		return problems
	}
	if mistake, ok := errors.AsType[syntax.Error](err); ok {
		fix := "Starlark is Python without import, class, try, with, is, f-strings and the power operator"
		if strings.Contains(mistake.Msg, "escape") {
			fix = `write r"..." to keep backslashes as they are`
		}
		return workflow.Problems{{At: position(mistake.Pos), Cause: "syntax error: " + mistake.Msg, Fix: fix}}
	}
	if mistakes, ok := errors.AsType[resolve.ErrorList](err); ok {
		for _, mistake := range mistakes[:min(len(mistakes), language.MaxProblems)] {
			problem := workflow.Problem{At: position(mistake.Pos), Cause: mistake.Msg}
			if name, ok := strings.CutPrefix(mistake.Msg, "undefined: "); ok && !strings.Contains(name, " ") {
				problem.Fix = language.Suggest(name, slices.Concat(s.builtins.Keys(), starlark.Universe.Keys()), "")
			}
			problems = append(problems, problem)
		}
		return problems
	}
	problem := workflow.Problem{At: workflow.Position{File: s.File}, Cause: err.Error()}
	for ; err != nil; err = errors.Unwrap(err) {
		if failure, ok := errors.AsType[*starlark.EvalError](err); ok {
			problem, err = s.trace(failure), failure
		}
	}
	return workflow.Problems{problem}
}

// trace puts a failure at the script's innermost line, and names the calls round it.
func (s *session) trace(failure *starlark.EvalError) workflow.Problem {
	const mostFrames, mostBytes = 5, 2000
	problem := workflow.Problem{Cause: strings.ToValidUTF8(failure.Msg[:min(len(failure.Msg), mostBytes)], "")}
	var frames []string
	for _, frame := range slices.Backward(failure.CallStack) {
		if frame.Pos.Line == 0 { // a primitive
			continue
		}
		if problem.At.File == "" && frame.Pos.Filename() == s.File {
			problem.At = position(frame.Pos)
		}
		frames = append(frames, strings.TrimPrefix(fmt.Sprintf("in %s at %s", frame.Name, position(frame.Pos)), "in <toplevel> at "))
	}
	if frames = slices.Compact(frames); len(frames) > mostFrames {
		frames = slices.Replace(frames, mostFrames-1, len(frames)-1, "…")
	}
	if len(frames) > 1 {
		problem.Cause += " (" + strings.Join(frames, ", from ") + ")"
	}
	return problem
}

var (
	leadingAttribute = regexp.MustCompile(`^[a-z]+-[a-z]+[: ]`)
	variableAdvice   = regexp.MustCompile(`^write (\$\{\w+\} for a variable|a variable as .*)$`)
	xmlAdvice        = strings.NewReplacer(
		"the workflow has no <param>", "the script has no param()",
		`declare <param name="home"/>, write ${home} and`, `use param("home") and`,
		"a <test>", "test()",
		"keep one, and to override an included file's, declare yours above the <include>", "call param() once for it",
		"give one <and> or <or>", "give one all_of or any_of",
		"leave the attribute out", "leave it out",
		`<slurm option="gres" value=`, `slurm={"gres": `, `"/> in the job`, `"} in the task`,
		`option="constraint" value="ib"`, `slurm={"constraint": "ib"}`,
		`option="l" value="place=scatter"`, `pbs={"l": "place=scatter"}`,
	)
)

// Reword puts the problems that were found in a script's XML into a script's terms.
func Reword(err error) {
	problems, _ := errors.AsType[workflow.Problems](err)
	for i, p := range problems {
		problems[i].Cause = leadingAttribute.ReplaceAllStringFunc(strings.Replace(p.Cause, "the <test> is", "the test's command is", 1), keyword)
		problems[i].Fix = variableAdvice.ReplaceAllLiteralString(xmlAdvice.Replace(p.Fix), "a string is taken as written, so put a value in with + or %")
	}
}
