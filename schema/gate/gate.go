// Package gate applies a pipeline's policy to an answer: what it ignores, what
// it hides, and whether it passes. It never passes for want of knowledge unless
// that is allowed.
package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/severity"
)

// Policy is what a pipeline asks for. The zero value changes and decides nothing.
type Policy struct {
	FailOn Threshold
	// OnlyFixed hides the findings that are known to have no fix, other than malware.
	OnlyFixed bool
	Ignores   []Ignore
	// Allowed names the gaps that may be passed over; see Gap.Name and the Allow constants.
	Allowed []string
	// Inventory is set if the components are an SBOM's. That also lists things
	// that no feed speaks of, whereas a purl that is asked for needs an answer.
	Inventory bool
}

// Threshold says which findings fail. The zero value is met by none.
type Threshold struct {
	// Severity is the lowest level that fails.
	Severity severity.Level `json:"severity,omitempty"`
	KEV      bool           `json:"kev,omitzero"`
	// Unrated is the level that a finding with none counts as. It is critical unless set.
	Unrated severity.Level `json:"unratedAs,omitempty"`
}

// ParseThreshold reads severities and "kev". Of several severities, the lowest counts.
func ParseThreshold(words []string) (t Threshold, err error) {
	for _, word := range words {
		word = strings.TrimSpace(word)
		switch level, ok := severity.ParseLevel(word); {
		case strings.EqualFold(word, "kev"):
			t.KEV = true
		case !ok:
			return t, fmt.Errorf("%.40q is not negligible, low, medium, high, critical or kev", word)
		case t.Severity == "" || level.Compare(t.Severity) < 0:
			t.Severity = level
		}
	}
	return t, nil
}

// IsSet reports whether any finding could meet t.
func (t Threshold) IsSet() bool { return t.Severity != "" || t.KEV }

// MetBy reports whether a finding fails. Its status and conditions play no
// part: whatever has not been cleared may be real.
func (t Threshold) MetBy(f *match.Finding) bool {
	level := f.Severity.Level
	switch {
	case !isUnrated(f):
	case f.Kind == advisory.Informational:
		level = severity.Low
	default:
		level = cmp.Or(t.Unrated, severity.Critical)
	}
	return t.KEV && f.KEV || t.Severity != "" && level.Compare(t.Severity) >= 0
}

func (t Threshold) String() string {
	var words []string
	if t.Severity != "" {
		words = append(words, string(t.Severity))
	}
	if t.KEV {
		words = append(words, "kev")
	}
	return strings.Join(words, ",")
}

func isUnrated(f *match.Finding) bool {
	return cmp.Or(f.Severity.Level, severity.Unknown) == severity.Unknown
}

// Report is an answer under a policy.
type Report struct {
	match.Answer
	// Gaps group the components that are not covered.
	Gaps   []Gap   `json:"gaps"`
	Hidden Hidden  `json:"hidden,omitzero"`
	Gate   Verdict `json:"gate,omitzero"`

	asked []match.Query
}

// Hidden counts what OnlyFixed left out.
type Hidden struct {
	Findings int `json:"findings"`
	// KEV is how many of them are known to be exploited.
	KEV int `json:"kev"`
}

// Verdict is the gate's decision. It is zero if the policy has no threshold.
type Verdict struct {
	Outcome Outcome   `json:"outcome"`
	FailOn  Threshold `json:"failOn"`
	// Failing counts the findings that meet the threshold, and Unrated those of
	// them that do so only for having no severity.
	Failing int `json:"failing"`
	Unrated int `json:"unrated"`
	// Obstacles rule out a pass, whatever the findings.
	Obstacles []Obstacle `json:"obstacles"`
}

// Outcome is how a gate ended.
type Outcome string

// The outcomes. A failing finding is an answer, so Failed comes before Undecided.
const (
	Passed    Outcome = "passed"
	Failed    Outcome = "failed"
	Undecided Outcome = "undecided"
)

// Apply reports on the answer to the queries, and leaves the answer unchanged.
// Ignores expire by now, whatever moment the answer is as of.
func (p Policy) Apply(asked []match.Query, answer match.Answer, now time.Time) Report {
	r := Report{Answer: answer, asked: asked}
	r.Results = slices.Clone(answer.Results)
	ignoring := newIgnoring(p.Ignores, now)
	for i := range r.Results {
		ignoring.apply(&r, i)
		if p.OnlyFixed {
			r.hideUnfixed(&r.Results[i])
		}
	}
	r.Warnings = slices.Concat(answer.Warnings, ignoring.warnings())
	r.Gaps = r.findGaps()
	if p.FailOn.IsSet() {
		r.Gate = p.decide(&r)
	}
	return r
}

// hideUnfixed keeps malware, whose fix is to remove it, and what could not be
// evaluated, which may well have a fix.
func (r *Report) hideUnfixed(result *match.Result) {
	result.Findings = slices.DeleteFunc(slices.Clone(result.Findings), func(f match.Finding) bool {
		if f.FixedVersion != "" || f.Kind == advisory.Malware || f.Status == fact.Unknown {
			return false
		}
		r.Hidden.Findings++
		if f.KEV {
			r.Hidden.KEV++
		}
		return true
	})
}

func (p Policy) decide(r *Report) Verdict {
	var findings []*match.Finding
	for _, result := range r.Results {
		for i := range result.Findings {
			findings = append(findings, &result.Findings[i])
		}
	}
	return p.Decide(findings, r.Sources, slices.DeleteFunc(slices.Clone(r.Gaps), p.Tolerates(r)))
}

// Decide judges the findings of a hub that has these sources. The gaps are those that the policy does not tolerate.
func (p Policy) Decide(findings []*match.Finding, sources []string, gaps []Gap) Verdict {
	v := Verdict{Outcome: Passed, FailOn: p.FailOn, Obstacles: p.obstacles(sources, gaps)}
	for _, f := range findings {
		if p.FailOn.MetBy(f) {
			v.Failing++
			if isUnrated(f) && f.Kind != advisory.Informational && (!f.KEV || !p.FailOn.KEV) {
				v.Unrated++
			}
		}
	}
	switch {
	case v.Failing > 0:
		v.Outcome = Failed
	case len(v.Obstacles) > 0:
		v.Outcome = Undecided
	}
	return v
}
