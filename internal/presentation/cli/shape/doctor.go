package shape

import pb "sluice/api/sluice/v1"

// Diagnosis is the output of doctor.
type Diagnosis struct {
	OK       bool      `json:"ok"`
	Findings []Finding `json:"findings"`
}

// A Finding is what came of one check.
type Finding struct {
	Check   string `json:"check"`
	Verdict string `json:"verdict"`
	Detail  string `json:"detail"`
	Fix     string `json:"fix"`
}

// OfFindings sums up a site's findings.
func OfFindings(findings []*pb.Finding) Diagnosis {
	d := Diagnosis{OK: true, Findings: []Finding{}}
	for _, f := range findings {
		d.OK = d.OK && f.Verdict != pb.Verdict_VERDICT_PROBLEM
		d.Findings = append(d.Findings, Finding{f.Check, Word(f.Verdict), f.Detail, f.Fix})
	}
	return d
}
