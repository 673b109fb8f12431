package query

import (
	"context"
	"slices"

	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/schema/coverage"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/record"
)

// Statements implements match.Knowledge.
func (s Snapshot) Statements(ctx context.Context, products []product.Key) ([]fact.Statement, error) {
	return facts.OnProducts(ctx, s, products)
}

// StatementsFor implements match.Narrower.
func (s Snapshot) StatementsFor(ctx context.Context, products []product.Key, releases []string) ([]fact.Statement, error) {
	return facts.OnReleases(ctx, s, products, releases)
}

// Advisories implements match.Knowledge.
func (s Snapshot) Advisories(ctx context.Context, records []record.Ref) (map[record.Ref]match.Advisory, error) {
	rows, err := advisories.ByRef(ctx, s, records)
	found := make(map[record.Ref]match.Advisory, len(rows))
	for _, row := range rows {
		found[row.Record.Ref] = match.Advisory{Advisory: row.Advisory, Document: row.Document}
	}
	return found, err
}

// Coverage implements match.Knowledge.
func (s Snapshot) Coverage(ctx context.Context) ([]coverage.Tally, error) {
	tallies, err := s.shared().coverage.get(ctx, s.readCoverage)
	return slices.Clone(tallies), err
}

func (s Snapshot) readCoverage(ctx context.Context) ([]coverage.Tally, error) {
	tallies, err := advisories.Coverage(ctx, s)
	if err != nil {
		return nil, err
	}
	doubts, err := documents.Doubts(ctx, s)
	return doubted(tallies, doubts), err
}

func doubted(tallies []coverage.Tally, doubts []documents.Doubt) []coverage.Tally {
	for _, doubt := range doubts {
		for i, t := range tallies {
			if t.Ecosystem == doubt.Ecosystem && (doubt.Release == "" || doubt.Release == t.Release) {
				tallies[i].Caveat = max(t.Caveat, doubt.Caveat)
			}
		}
	}
	return tallies
}
