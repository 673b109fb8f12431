// Package facts holds the live facts and their past revisions.
package facts

import (
	"context"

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

func (r Row) appendTo(rows *postgres.Rows) *postgres.Rows {
	a := r.Applicability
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
