// Package facts holds the live facts and their past revisions.
package facts

import (
	"context"
	"encoding/binary"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/schema/fact"
)

// Past is a revision that has ended.
type Past struct {
	Row
	// Until is the observation that ended it.
	Until      int64
	Tombstoned bool
}

// The LATERAL subqueries here and in other packages pin the plan to one index
// probe a key. During a first load the planner's statistics are far behind, and
// it would scan the table for every batch.

// OfRecords returns the live facts of the records.
func OfRecords(ctx context.Context, db postgres.DB, records []int64) ([]Row, error) {
	return postgres.Select(ctx, db, scan, `
		SELECT `+Columns+` FROM unnest($1::bigint[]) wanted, LATERAL (SELECT * FROM facts WHERE record = wanted OFFSET 0) f`, records)
}

// EachOfIssues visits the live facts of each issue that has any, with its place
// in the list. The rows are valid until visit returns.
func EachOfIssues(ctx context.Context, db postgres.DB, issues []fact.Issue, visit func(place int, rows []Row)) error {
	vulnerabilities, products := split(issues)
	var group []Row
	var place int
	err := postgres.Each(ctx, db, func(row pgx.CollectableRow) (pgx.CollectableRow, error) { return row, nil }, func(row pgx.CollectableRow) error {
		if next := int(binary.BigEndian.Uint64(row.RawValues()[ColumnCount])); next != place {
			if len(group) > 0 {
				visit(place, group)
			}
			place, group = next, group[:0]
		}
		group = append(group, Row{})
		return group[len(group)-1].Scan(row)
	}, `
		SELECT `+Columns+`, place - 1 FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS wanted (v, p, place), LATERAL (
		    SELECT * FROM facts WHERE vulnerability = v AND hashtext(product) = hashtext(p) OFFSET 0) found
		WHERE product = p ORDER BY place`, vulnerabilities, products)
	if err == nil && len(group) > 0 {
		visit(place, group)
	}
	return err
}
