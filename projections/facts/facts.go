// Package facts holds the live facts and their past revisions.
package facts

import (
	"context"
	"encoding/binary"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
)

// Row is one revision of a fact.
type Row struct {
	Record int64
	// Since is the observation that began the revision.
	Since int64
	ID    canonical.Digest
	fact.Fact
}

// Past is a revision that has ended.
type Past struct {
	Row
	// Until is the observation that ended it.
	Until      int64
	Tombstoned bool
}

// Columns lists a Row's columns in the order that Scan reads.
const Columns = `record, since, id, vulnerability, product, issuer, scheme, introduced, introduced_exclusive, fixed,
	last_affected, release, stream, status, justification, severity, severity_basis, score, conditions, versions, stated`

func (r *Row) appendTo(rows *postgres.Rows) *postgres.Rows {
	a := &r.Applicability
	return rows.Row().BigInt(r.Record).BigInt(r.Since).Bytes(r.ID[:]).Text(
		r.Vulnerability, string(r.Product), r.Issuer, string(a.Scheme),
		a.Introduced, a.IntroducedExclusive, a.Fixed, a.LastAffected, a.Platform.Release, a.Platform.Stream,
		string(r.Status), r.Justification, string(r.Severity.Level), string(r.Severity.Basis), r.Severity.Score.String(),
	).Bytes(column.List(a.Conditions)).Bytes(column.List(a.Versions)).Time(r.Stated)
}

func scan(row pgx.CollectableRow) (r Row, err error) {
	err = r.Scan(row)
	return r, err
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
		    SELECT * FROM facts WHERE vulnerability = v AND hashtextextended(product, 0) = hashtextextended(p, 0) OFFSET 0) found
		WHERE product = p ORDER BY place`, vulnerabilities, products)
	if err == nil && len(group) > 0 {
		visit(place, group)
	}
	return err
}
