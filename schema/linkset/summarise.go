package linkset

import (
	"cmp"
	"slices"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/severity"
	"github.com/vulnstream/vulnstream/schema/version"
)

// Member is a live fact of a linkset.
type Member struct {
	fact.Fact
	Revision canonical.Digest
}

// Summarise returns the summary of one linkset's facts. Their order does not
// matter, and they are left as they are.
func Summarise(facts []Member) Summary {
	summary := Summary{Facts: len(facts), Issuers: make([]string, len(facts))}
	revisions := make([]canonical.Digest, len(facts))
	for i := range facts {
		f := &facts[i]
		revisions[i], summary.Issuers[i] = f.Revision, f.Issuer
		summary.Statuses.add(f.Status)
		summary.Severity = severity.Combine(summary.Severity, f.Severity)
		if declaresFix(f) {
			summary.Fixes = append(summary.Fixes, Fix{Version: f.Applicability.Fixed, Platform: f.Applicability.Platform})
		}
	}
	slices.SortFunc(revisions, canonical.Digest.Compare)
	summary.Hash = canonical.Sum(canonical.AppendList(make([]byte, 0, 74*len(facts)+2), revisions, canonical.Digest.AppendJSON))
	summary.Issuers = sortedSet(summary.Issuers)
	slices.SortFunc(summary.Fixes, compareFixes)
	summary.Fixes = slices.Compact(summary.Fixes)

	// Nearly every linkset fails both tests, and compares no versions.
	counts := summary.Statuses
	if counts.Affected > 0 && counts.NotAffected+counts.Fixed > 0 {
		summary.Conflicts = conflicts(StatusConflict, facts, takesSide, contraryIssuers)
	}
	if len(summary.Issuers) > 1 && len(summary.Fixes) > 1 {
		summary.Conflicts = append(summary.Conflicts, conflicts(FixConflict, facts, declaresFix, issuersOfOtherFixes)...)
	}
	return summary
}

func (c *StatusCounts) add(status fact.Status) {
	switch status {
	case fact.Affected:
		c.Affected++
	case fact.NotAffected:
		c.NotAffected++
	case fact.Fixed:
		c.Fixed++
	case fact.UnderInvestigation:
		c.UnderInvestigation++
	default:
		c.Unknown++
	}
}

// declaresFix is false for other statuses, whose upper bound fixes nothing.
func declaresFix(f *Member) bool { return f.Status == fact.Affected && f.Applicability.Fixed != "" }

// compareFixes uses the neutral ordering because a linkset may mix schemes.
func compareFixes(a, b Fix) int {
	if order := comparePlatforms(a.Platform, b.Platform); order != 0 {
		return order
	}
	return cmp.Or(version.Neutral.Compare(a.Version, b.Version), cmp.Compare(a.Version, b.Version))
}

func comparePlatforms(a, b fact.Platform) int {
	return cmp.Or(cmp.Compare(a.Release, b.Release), cmp.Compare(a.Stream, b.Stream))
}

// sortedSet sorts values in place and drops repeats.
func sortedSet(values []string) []string {
	slices.Sort(values)
	return slices.Compact(values)
}
