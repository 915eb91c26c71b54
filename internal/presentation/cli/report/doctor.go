package report

import (
	"strings"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/cli/text"
)

var verdictStyles = map[pb.Verdict]text.Style{
	pb.Verdict_VERDICT_OK:      text.Green,
	pb.Verdict_VERDICT_WARNING: text.Yellow,
	pb.Verdict_VERDICT_PROBLEM: text.Red,
	pb.Verdict_VERDICT_SKIPPED: text.Faint,
}

// Finding prints one at once, in columns that are fixed since the rest are still to come.
func Finding(out *text.Printer, f *pb.Finding) {
	const checkAt, detailAt = 9, 24
	verdict := verdictStyles[f.Verdict].Of(shape.Word(f.Verdict)).Pad(checkAt)
	out.Print(verdict.Add(text.Plain, strings.ReplaceAll(f.Check, "_", " ")).Pad(detailAt).Add(text.Plain, f.Detail))
	if f.Fix != "" {
		out.Print(text.Plain.Of("").Pad(detailAt).Add(text.Bold, "Fix: ").Add(text.Plain, f.Fix))
	}
	_ = out.Flush() // it keeps the error
}

// Diagnosis sums up the findings.
func Diagnosis(out *text.Printer, findings []*pb.Finding) {
	counts := map[pb.Verdict]int{}
	for _, f := range findings {
		counts[f.Verdict]++
	}
	line := text.Green.Of("Found nothing that needs fixing")
	if n := counts[pb.Verdict_VERDICT_PROBLEM]; n > 0 {
		line = text.Red.Of("Found " + text.Count(n, "problem"))
	}
	if n := counts[pb.Verdict_VERDICT_WARNING]; n > 0 {
		line = line.Add(text.Plain, "; ").Add(text.Yellow, text.Count(n, "warning"))
	}
	if n := counts[pb.Verdict_VERDICT_SKIPPED]; n > 0 {
		line = line.Add(text.Plain, "; "+text.Count(n, "check")+" skipped")
	}
	out.Print(nil, line)
}
