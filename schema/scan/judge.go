package scan

import (
	"fmt"
	"slices"

	"github.com/vulnstream/vulnstream/schema/exploit"
	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/match"
)

// With returns the freshness of an answer that is made of two.
func (f Freshness) With(other Freshness) Freshness {
	if other.Lag == nil || f.Lag != nil && *other.Lag > *f.Lag {
		f.Lag = other.Lag
	}
	f.Warnings = slices.Clip(f.Warnings)
	for _, warning := range other.Warnings {
		if !slices.Contains(f.Warnings, warning) {
			f.Warnings = append(f.Warnings, warning)
		}
	}
	return f
}

func (f Freshness) doubt(pending int) string {
	switch {
	case pending > 0:
		return fmt.Sprintf("the evaluation of %d of the images and projects is pending", pending)
	case f.Lag == nil:
		return "it is not known how far the findings lag behind the hub"
	case *f.Lag > 0:
		return fmt.Sprintf("the findings do not yet reflect %d of the hub's events", *f.Lag)
	}
	return ""
}

// Doubt says why the findings may not be those of a fresh match. Unless it is empty, their absence means nothing.
func (f Findings) Doubt() string {
	switch doubt := f.doubt(0); {
	case f.Problem != "":
		return "the evaluation failed: " + f.Problem
	case f.Pending:
		return "the evaluation is pending"
	case doubt == "" && f.Gaps == nil:
		return "the hub could not be asked for its coverage"
	default:
		return doubt
	}
}

// Doubt says why the list may lack a target, if it may.
func (p AffectedPage) Doubt() string { return p.doubt(p.Pending) }

// Doubt says why a count may be out of date, if one may. A target whose evaluation failed says so itself.
func (p ListPage) Doubt() string {
	var pending int
	for _, t := range p.Targets {
		if t.Pending && t.Problem == "" {
			pending++
		}
	}
	return p.doubt(pending)
}

// Outdated reports whether a project has moved on to an SBOM that could not be read. An image cannot move on.
func (f Findings) Outdated() bool { return f.LatestFailed && f.Project != "" }

// Verdict decides as a match of the SBOM would, but is undecided if the findings are in doubt or outdated.
// Of the policy it uses only the threshold and what is allowed. It is zero if there is no threshold.
func (f Findings) Verdict(p gate.Policy) gate.Verdict {
	switch {
	case !p.FailOn.IsSet():
		return gate.Verdict{}
	case f.Doubt() != "" || f.Outdated():
		return gate.Verdict{Outcome: gate.Undecided, FailOn: p.FailOn}
	}
	var findings []*match.Finding
	for i := range f.Findings {
		findings = append(findings, f.Findings[i].AsMatched())
	}
	var gaps []gate.Gap
	for _, g := range *f.Gaps {
		if !g.Tolerated {
			gaps = append(gaps, g.AsMatched())
		}
	}
	return p.Decide(findings, f.Sources, gaps)
}

// GapsOf returns the gaps in a match of an SBOM's components. It is never nil.
func GapsOf(r *gate.Report) []Gap {
	gaps, tolerates := []Gap{}, gate.Policy{Inventory: true}.Tolerates(r)
	for _, g := range r.Gaps {
		gaps = append(gaps, Gap{Name: g.Name, Ecosystem: g.Ecosystem, Coverage: g.Coverage, Lacks: g.Lacks, Components: len(g.Results), Tolerated: tolerates(g)})
	}
	return gaps
}

// AsMatched returns the gap as a gate has it, without its components.
func (g Gap) AsMatched() gate.Gap {
	return gate.Gap{Name: g.Name, Ecosystem: g.Ecosystem, Coverage: g.Coverage, Lacks: g.Lacks}
}

// AsMatched undoes FindingOf as far as that can be done: the EPSS score is only a lower bound.
func (f *Finding) AsMatched() *match.Finding {
	return &match.Finding{
		Vulnerability: f.Vulnerability, Aliases: f.Aliases, Status: f.Status, Conditional: f.Conditional, FixedVersion: f.FixedVersion,
		FixRequires: f.FixRequires, Reason: f.Reason, Kind: f.Kind, Severity: f.Severity, Summary: f.Summary, KEV: f.KEV,
		EPSS: exploit.Score{Probability: f.EPSSAtLeast}, Related: f.Related, Records: f.Records,
	}
}
