package facts

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/record"
)

// statements selects facts with their provenance, given a small relation f of facts.
const statements = `
	SELECT f.*, r.source, r.id, a.document FROM f,
	       LATERAL (SELECT source, id FROM records WHERE row = f.record OFFSET 0) r,
	       LATERAL (SELECT document FROM advisories WHERE record = f.record OFFSET 0) a`

func scanStatement(row pgx.CollectableRow) (s fact.Statement, err error) {
	var r Row
	if err := r.Scan(row); err != nil {
		return s, err
	}
	provenance := row.RawValues()[ColumnCount:]
	s.Fact, s.ID, s.Record.Source, s.Record.ID = r.Fact, r.ID, string(provenance[0]), string(provenance[1])
	err = (*column.Digest)(&s.Document).ScanBytes(provenance[2])
	return s, err
}

// OnProducts returns the statements on the products.
func OnProducts(ctx context.Context, db postgres.DB, products []product.Key) ([]fact.Statement, error) {
	return postgres.Select(ctx, db, scanStatement, `
		WITH f AS (SELECT `+Columns+` FROM (SELECT DISTINCT unnest($1::text[])) wanted (p),
		           LATERAL (SELECT * FROM facts WHERE product = p OFFSET 0) found)`+statements, products)
}

// OnReleases is OnProducts for distinct products, without most of the statements on
// other releases than the one that each is paired with, unless that is empty.
func OnReleases(ctx context.Context, db postgres.DB, products []product.Key, releases []string) ([]fact.Statement, error) {
	return postgres.Select(ctx, db, scanStatement, `
		WITH f AS (SELECT `+Columns+` FROM unnest($1::text[], $2::text[]) AS wanted (p, asked), LATERAL (
		    SELECT * FROM facts WHERE product = p AND (asked = '' OR release IN ('', asked) OR release LIKE '%*') OFFSET 0) found)`+statements,
		products, releases)
}

// OnVulnerabilities returns the statements on the vulnerabilities.
func OnVulnerabilities(ctx context.Context, db postgres.DB, vulnerabilities []string) ([]fact.Statement, error) {
	return postgres.Select(ctx, db, scanStatement, `
		WITH f AS (SELECT `+Columns+` FROM unnest($1::text[]) wanted,
		           LATERAL (SELECT * FROM facts WHERE vulnerability = wanted OFFSET 0) found)`+statements, vulnerabilities)
}

// EachStatement visits all statements, in the byte order of the JSON strings of
// their products and then of their vulnerabilities. Each is valid until visit returns.
func EachStatement(ctx context.Context, db postgres.DB, visit func(*fact.Statement) error) error {
	var r Row
	var s fact.Statement
	scan := func(row pgx.CollectableRow) (*fact.Statement, error) {
		if err := r.Scan(row); err != nil {
			return nil, err
		}
		provenance := row.RawValues()[ColumnCount:]
		s.Fact, s.ID, s.Record = r.Fact, r.ID, record.Ref{Source: string(provenance[0]), ID: string(provenance[1])}
		return &s, (*column.Digest)(&s.Document).ScanBytes(provenance[2])
	}
	// A walk of the index on product would read the table at random. The sort
	// is cheapest with one key, as its first column.
	return postgres.Each(ctx, db, scan, visit, `
		SELECT `+Columns+`, source, record_id, document FROM (
		    SELECT `+column.JSONOrder("product", "vulnerability")+` AS place, * FROM facts
		    JOIN (SELECT record, source, id AS record_id, document FROM advisories JOIN records ON row = record OFFSET 0) r USING (record)
		    ORDER BY place) f
		ORDER BY place`)
}

// EachByID visits all live facts in order of id.
func EachByID(ctx context.Context, db postgres.DB, visit func(Row) error) error {
	return postgres.Each(ctx, db, scan, visit, `SELECT `+Columns+` FROM facts ORDER BY id`)
}

// EachPast visits all past revisions in order of id, and each fact's oldest first.
func EachPast(ctx context.Context, db postgres.DB, visit func(Past) error) error {
	return postgres.Each(ctx, db, scanPast, visit, `SELECT `+Columns+`, until, tombstoned FROM fact_history ORDER BY id, until, since, says, tombstoned`)
}
