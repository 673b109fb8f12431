package query

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/projections/tallies"
)

// Totals counts what the hub holds.
type Totals struct {
	Documents    int64 `json:"documents"`
	Observations int64 `json:"observations"`
	Facts        int64 `json:"facts"`
	PastFacts    int64 `json:"pastFacts"`
	Linksets     int64 `json:"linksets"`
	// Records counts all that were ever observed, and Derived those that have reached the facts.
	Records int64 `json:"records"`
	Derived int64 `json:"derivedRecords"`
}

// Totals counts what the hub holds.
func (s Snapshot) Totals(ctx context.Context) (t Totals, err error) {
	counts, err := tallies.Read(ctx, s)
	if err != nil {
		return t, err
	}
	t.Facts, t.Linksets, t.Derived = counts[tallies.Facts], counts[tallies.Linksets], counts.AllDerived()
	err = s.QueryRow(ctx, `
		SELECT (SELECT count(*) FROM documents), (SELECT count(*) FROM observations), (SELECT count(*) FROM fact_history), (SELECT count(*) FROM records)`,
	).Scan(&t.Documents, &t.Observations, &t.PastFacts, &t.Records)
	return t, err
}

// Recount is what reading whole tables finds.
type Recount struct {
	Tallies tallies.Counts
	// Names counts the ties between an id and a record.
	Names int64
}

// Recount reads every row that the tallies count.
func (s Snapshot) Recount(ctx context.Context) (r Recount, err error) {
	var facts, linksets, derived, inForce, names int64
	if err := s.QueryRow(ctx, `SELECT (SELECT count(*) FROM facts), (SELECT count(*) FROM linksets)`).Scan(&facts, &linksets); err != nil {
		return r, err
	}
	r.Tallies = tallies.Counts{tallies.Facts: facts, tallies.Linksets: linksets}
	rows, _ := s.Query(ctx, `
		SELECT source, count(*), count(document), sum(cardinality(names)) FROM advisories JOIN records ON row = record GROUP BY source`) // ForEachRow has the error
	var source string
	_, err = pgx.ForEachRow(rows, []any{&source, &derived, &inForce, &names}, func() error {
		r.Tallies[tallies.Derived(source)], r.Tallies[tallies.InForce(source)], r.Names = derived, inForce, r.Names+names
		return nil
	})
	return r, err
}

// FactCounts is what one generation did to the facts.
type FactCounts struct {
	Upserted   int64 `json:"upserted"`
	Tombstoned int64 `json:"tombstoned"`
	// Total counts all the hub's live facts.
	Total int64 `json:"total"`
}

// FactsOf returns what a generation that has drained did to the facts.
func (s Snapshot) FactsOf(ctx context.Context, generation int64) (c FactCounts, err error) {
	counts, err := tallies.Read(ctx, s)
	if err != nil {
		return c, err
	}
	c.Total = counts[tallies.Facts]
	err = s.QueryRow(ctx, `
		SELECT coalesce(sum((SELECT count(*) FROM facts WHERE record = o.record AND since = o.id)), 0),
		       coalesce(sum((SELECT count(*) FROM fact_history WHERE record = o.record AND until = o.id AND tombstoned)), 0)
		FROM observations o WHERE generation = $1`, generation).Scan(&c.Upserted, &c.Tombstoned)
	return c, err
}
