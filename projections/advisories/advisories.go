// Package advisories holds what is derived once for each record: its document
// in force, its metadata, the ids that lead to it, its coverage, its exploit
// evidence and its refusals.
package advisories

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/coverage"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/exploit"
	"github.com/vulnstream/vulnstream/schema/record"
)

// Row is one record as fact-write left it.
type Row struct {
	Record documents.Record
	Step   event.Step
	// Since is the observation that put Document in force.
	Since int64
	// Document is zero, and all below it, if none is in force.
	Document canonical.Digest
	Advisory advisory.Advisory
	Coverage []coverage.Area
	Exploits []exploit.Evidence
}

const (
	columns    = `record, observation, since, format_version, document, coverage, exploits, metadata`
	selection  = `SELECT r.row, r.source, r.id, observation, since, format_version, document, metadata, coverage, exploits `
	selectRows = selection + `FROM advisories a JOIN records r ON r.row = a.record `
)

func scan(row pgx.CollectableRow) (r Row, err error) {
	err = r.scan(row)
	return r, err
}

func (r *Row) scan(row pgx.CollectableRow, more ...any) error {
	return row.Scan(append([]any{
		&r.Record.Row, &r.Record.Source, &r.Record.ID, &r.Step.Observation, &r.Since, &r.Step.FormatVersion,
		(*column.Digest)(&r.Document), (*Metadata)(&r.Advisory), (*Areas)(&r.Coverage), column.JSON(&r.Exploits),
	}, more...)...)
}

// Load returns the rows that exist of the records.
func Load(ctx context.Context, db postgres.DB, records []int64) ([]Row, error) {
	return postgres.Select(ctx, db, scan, `
		SELECT found.* FROM unnest($1::bigint[]) wanted, LATERAL (`+selectRows+`WHERE record = wanted OFFSET 0) found`, records)
}

// ByRef returns the rows that exist of the records.
func ByRef(ctx context.Context, db postgres.DB, refs []record.Ref) ([]Row, error) {
	sources, ids := split(refs)
	return postgres.Select(ctx, db, scan, `
		SELECT found.* FROM unnest($1::text[], $2::text[]) AS wanted (source, id),
		LATERAL (`+selectRows+`WHERE r.source = wanted.source AND r.id = wanted.id OFFSET 0) found`, sources, ids)
}

func split(refs []record.Ref) (sources, ids []string) {
	for _, ref := range refs {
		sources, ids = append(sources, ref.Source), append(ids, ref.ID)
	}
	return sources, ids
}

// ByName returns the records that any of the ids leads to, whatever its case.
func ByName(ctx context.Context, db postgres.DB, ids ...string) ([]Row, error) {
	return postgres.Select(ctx, db, scan, `
		SELECT found.* FROM `+named("true")+`, LATERAL (`+selectRows+`WHERE record = wanted OFFSET 0) found ORDER BY source, id`, nameKeys(ids))
}

// hasExploits is the condition of a partial index.
const hasExploits = `exploits <> ''`

// Exploits returns all the evidence in the records that any of the ids leads to.
func Exploits(ctx context.Context, db postgres.DB, ids []string) ([]exploit.Evidence, error) {
	lists, err := postgres.Select(ctx, db, scanExploits, `
		SELECT exploits FROM `+named(hasExploits)+`, LATERAL (SELECT exploits FROM advisories WHERE record = wanted OFFSET 0) found`, nameKeys(ids))
	return slices.Concat(lists...), err
}

func scanExploits(row pgx.CollectableRow) (list []exploit.Evidence, err error) {
	err = row.Scan(column.JSON(&list))
	return list, err
}

// Each visits the records that have a document in force, in order of source and id.
func Each(ctx context.Context, db postgres.DB, visit func(Row) error) error {
	return postgres.Each(ctx, db, scan, visit, selectRows+`WHERE document IS NOT NULL ORDER BY r.source, r.id`)
}

// Coverage returns every area that a record in force speaks for, in a fixed order.
func Coverage(ctx context.Context, db postgres.DB) ([]coverage.Tally, error) {
	return postgres.Select(ctx, db, func(row pgx.CollectableRow) (c coverage.Tally, err error) {
		err = row.Scan(column.JSON(&c.Area), &c.Records)
		return c, err
	}, `SELECT area, sum(records) FROM coverage GROUP BY area HAVING sum(records) <> 0 ORDER BY area`)
}
