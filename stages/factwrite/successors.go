package factwrite

import (
	"slices"

	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
)

// maxSuccessors bounds those that one tombstone names.
const maxSuccessors = 32

// likeness reduces a subject to what a re-keyed fact shares with its successor.
type likeness func(*fact.Subject)

func butVulnerability(s *fact.Subject) { s.Vulnerability = "" }

func butVersions(s *fact.Subject) {
	s.Applicability = fact.Applicability{Platform: s.Applicability.Platform}
}

func bareVersions(s *fact.Subject) {
	s.Issuer, s.Applicability = "", fact.Applicability{Bounds: s.Applicability.Bounds, Versions: s.Applicability.Versions}
}

// A normalizer may have changed any part of a key. The closest likeness comes first.
var rederived = []likeness{
	butVulnerability,
	func(s *fact.Subject) { s.Product = "" },
	func(s *fact.Subject) { s.Issuer = "" },
	butVersions,
	bareVersions,
	func(s *fact.Subject) { bareVersions(s); s.Product = "" },
	func(s *fact.Subject) { bareVersions(s); s.Vulnerability = "" },
}

// successors returns, for the facts that end between two states, the new facts
// that say the same under another id.
func successors(ended []*facts.Row, before, after state) map[canonical.Digest][]canonical.Digest {
	if len(ended) == 0 {
		return nil
	}
	begun := after.facts.without(before.facts)
	if len(begun) == 0 {
		return nil
	}
	found := map[canonical.Digest][]canonical.Digest{}
	pair := func(ended []*facts.Row, alike likeness) {
		key := func(r *facts.Row) canonical.Digest {
			subject := r.Subject
			alike(&subject)
			return canonical.Hash(subject)
		}
		candidates := map[canonical.Digest][]canonical.Digest{}
		for _, r := range begun {
			if k := key(r); len(candidates[k]) < maxSuccessors {
				candidates[k] = append(candidates[k], r.ID)
			}
		}
		for _, r := range ended {
			if found[r.ID] == nil {
				found[r.ID] = candidates[key(r)]
			}
		}
	}
	if before.row.Document == after.row.Document {
		for _, alike := range rederived {
			pair(ended, alike)
		}
		return found
	}

	// In a new document, a like statement on another product or vulnerability is
	// another statement, unless the record has only found a better name, such as a CVE.
	pair(ended, butVersions)
	renamed := slices.DeleteFunc(slices.Clone(ended), func(r *facts.Row) bool {
		return r.Vulnerability != after.row.Record.ID && !slices.Contains(after.row.Advisory.Aliases, r.Vulnerability) ||
			slices.Contains(after.row.Advisory.Vulnerabilities, r.Vulnerability)
	})
	if len(renamed) > 0 {
		pair(renamed, butVulnerability)
		pair(renamed, func(s *fact.Subject) { butVulnerability(s); butVersions(s) })
	}
	return found
}
