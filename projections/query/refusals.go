package query

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/column"
)

// refusalsOf returns the records' refusals, by row.
func (s Snapshot) refusalsOf(ctx context.Context, records []int64) (map[int64][]advisories.Refusal, error) {
	refusals := map[int64][]advisories.Refusal{}
	return refusals, postgres.Each(ctx, s, func(row pgx.CollectableRow) (r advisories.Refusal, err error) {
		err = row.Scan(&r.Row, (*column.Digest)(&r.Document), &r.Statement, &r.Reason)
		return r, err
	}, func(r advisories.Refusal) error {
		refusals[r.Row] = append(refusals[r.Row], r)
		return nil
	}, `
		SELECT record, document, statement, reason
		FROM (SELECT DISTINCT unnest($1::bigint[])) wanted (row), LATERAL (SELECT * FROM refusals WHERE record = wanted.row OFFSET 0) found
		ORDER BY statement, reason, document`, records)
}

// RefusalList is what could not be used.
type RefusalList struct {
	Refusals []advisories.Listed `json:"refusals"`
}

// Refusals returns one source's or, for "", every source's.
func (s Snapshot) Refusals(ctx context.Context, source string) (list RefusalList, err error) {
	err = advisories.EachRefusal(ctx, s, advisories.RefusalFilter{Source: source}, func(r advisories.Listed) error {
		list.Refusals = append(list.Refusals, r)
		return nil
	})
	return list, err
}
