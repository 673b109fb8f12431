package osv

import (
	"fmt"
	"strings"

	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/severity"
)

// word rates by a publisher's word, which may rate nothing.
func word(written string, basis severity.Basis) severity.Severity {
	if level, ok := severity.ParseLevel(written); ok {
		return severity.Severity{Level: level, Basis: basis}
	}
	return severity.Severity{}
}

// rate reads a severity list, and adds its CVSS vectors to the advisory.
func (n *normalizer) rate(ratings []rating) (result severity.Severity) {
	for _, r := range ratings {
		switch {
		case r.Type == "Ubuntu":
			result = severity.Combine(result, word(r.Score, severity.Distribution))
		case strings.HasPrefix(r.Type, "CVSS") && r.Score != "":
			result = severity.Combine(result, n.score(r.Score))
		default:
			result = severity.Combine(result, word(r.Score, severity.Database))
		}
	}
	return result
}

var cvssRatings = memo[severity.Severity]{compute: func(vector, _ string) (severity.Severity, error) { return severity.FromCVSS(vector) }}

func (n *normalizer) score(vector string) severity.Severity {
	rated, seen := n.cvss[vector]
	if seen {
		return rated
	}
	rated, err := cvssRatings.get(vector, "")
	if err != nil {
		n.refuseField("severity", fmt.Sprintf("%.200q cannot be scored: %v", vector, err))
	}
	if n.cvss == nil {
		n.cvss = map[string]severity.Severity{}
	}
	n.cvss[vector] = rated
	n.set.Advisory.CVSS = append(n.set.Advisory.CVSS, advisory.CVSS{Vector: vector, Score: rated.Score})
	return rated
}

// rateByWord returns the rating that the record gives in words.
func (n *normalizer) rateByWord() severity.Severity {
	switch n.set.Advisory.Kind {
	case advisory.Malware:
		return severity.Severity{Level: severity.Critical, Basis: severity.Malware}
	case advisory.Erratum:
		// AlmaLinux and Rocky open the summary with it. Red Hat links to it.
		if opening, _, ok := strings.Cut(n.doc.Summary, ":"); ok {
			if rated := word(opening, severity.Distribution); rated.Level != "" {
				return rated
			}
		}
		for _, reference := range n.doc.References {
			if _, anchor, ok := strings.Cut(reference.URL, "/security/updates/classification"); ok {
				return word(strings.Trim(anchor, "/#"), severity.Distribution)
			}
		}
	}
	return word(n.doc.Database.Severity, severity.Database)
}

func (n *normalizer) rateEntry(e *entry) severity.Severity {
	result := n.rate(e.Severity)
	if result.Level == "" {
		result = n.recordRating
	}
	for _, cve := range e.Database.CVEsMap.CVEs {
		result = severity.Combine(result, n.rate(cve.Severity))
	}
	for _, other := range [...]severity.Severity{
		n.wordRating,
		word(e.Ecosystem.Severity, severity.Database),
		word(e.Ecosystem.Urgency, severity.Distribution),
		word(e.Ecosystem.UbuntuPriority, severity.Distribution),
	} {
		result = severity.Combine(result, other)
	}
	return result
}
