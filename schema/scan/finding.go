package scan

import (
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/decimal"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/severity"
)

// Finding is what a match says of one vulnerability in one component. It leaves out
// all that can change with no event of the hub's, such as an exact EPSS score.
type Finding struct {
	Purl          string            `json:"purl"`
	Product       product.Key       `json:"product"`
	Vulnerability string            `json:"vulnerabilityId"`
	Aliases       []string          `json:"aliases"`
	Status        fact.Status       `json:"status"`
	Conditional   bool              `json:"conditional,omitzero"`
	FixedVersion  string            `json:"fixedVersion,omitempty"`
	FixRequires   string            `json:"fixRequires,omitempty"`
	Reason        string            `json:"reason,omitempty"`
	Kind          advisory.Kind     `json:"kind"`
	Severity      severity.Severity `json:"severity"`
	Summary       string            `json:"summary"`
	KEV           bool              `json:"kev"`
	// EPSSAtLeast is the highest of 0.01, 0.1 and 0.5 that the score has reached, if any.
	EPSSAtLeast decimal.Decimal `json:"epssAtLeast,omitzero"`
	// Related are the CVEs that a finding under another id stands for.
	Related []string `json:"relatedCves,omitempty"`
	Records []string `json:"records"`
	// Reachability is absent if the scan did not measure it.
	Reachability Reach `json:"reachability,omitempty"`
}

// FindingOf returns what is watched of a match's finding.
func FindingOf(r *match.Result, f *match.Finding) Finding {
	return Finding{
		Purl: r.Purl, Product: r.Product, Vulnerability: f.Vulnerability, Aliases: f.Aliases, Status: f.Status, Conditional: f.Conditional,
		FixedVersion: f.FixedVersion, FixRequires: f.FixRequires, Reason: f.Reason, Kind: f.Kind, Severity: f.Severity, Summary: f.Summary,
		KEV: f.KEV, EPSSAtLeast: f.EPSS.Threshold(), Related: f.Related, Records: f.Records,
	}
}

// Names returns every id that leads to the finding, in lower case.
func (f *Finding) Names() []string {
	names := slices.Concat([]string{f.Vulnerability}, f.Aliases, f.Related, f.Records)
	for i, name := range names {
		names[i] = strings.ToLower(name)
	}
	return sortedSet(names)
}

// Change is a way in which an open finding becomes news again.
type Change string

// The changes.
const (
	ChangedVulnerability Change = "vulnerability" // it has another id, such as a new CVE
	ChangedComponent     Change = "component"     // a new SBOM has another version that is affected too
	ChangedStatus        Change = "status"
	ChangedFix           Change = "fix"
	ChangedSeverity      Change = "severity"
	ChangedKEV           Change = "kev"
	ChangedEPSS          Change = "epss"
	ChangedReachability  Change = "reachability"
)

// ChangesFrom lists what is news. Other differences, such as a new summary, are stored without an event.
func (f *Finding) ChangesFrom(old *Finding) (changes []Change) {
	note := func(change Change, differs bool) {
		if differs {
			changes = append(changes, change)
		}
	}
	note(ChangedVulnerability, f.Vulnerability != old.Vulnerability)
	note(ChangedComponent, Unqualified(f.Purl) != Unqualified(old.Purl))
	note(ChangedStatus, f.Status != old.Status || f.Conditional != old.Conditional)
	note(ChangedFix, f.FixedVersion != old.FixedVersion || f.FixRequires != old.FixRequires)
	note(ChangedSeverity, f.Severity.Level != old.Severity.Level || f.Severity.Score != old.Severity.Score)
	note(ChangedKEV, f.KEV != old.KEV)
	note(ChangedEPSS, f.EPSSAtLeast != old.EPSSAtLeast)
	note(ChangedReachability, f.Reachability != old.Reachability)
	return changes
}
