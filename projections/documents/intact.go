package documents

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/vulnstream/vulnstream/pipeline/packed"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/schema/canonical"
)

// EachIntact visits the original bytes of every document, and stops at one that does not have its digest.
func EachIntact(ctx context.Context, db postgres.DB, visit func(original []byte) error) error {
	return postgres.Each(ctx, db, pgx.RowToStructByPos[stored], func(d stored) error {
		original, err := d.original(nil)
		if err != nil {
			return err
		}
		if digest := canonical.Digest(d.Digest); canonical.Sum(original) != digest {
			return fmt.Errorf("document %s is damaged", digest)
		}
		return visit(original)
	}, `SELECT digest, body FROM documents`)
}

// Check passes each document that is missing, or whose bytes do not have its
// digest, to damaged. It returns how many documents are stored.
func Check(ctx context.Context, db postgres.DB, damaged func(canonical.Digest)) (n int, err error) {
	var original []byte
	err = postgres.Each(ctx, db, func(row pgx.CollectableRow) (d stored, err error) {
		err = row.Scan(&d.Digest, (*pgtype.DriverBytes)(&d.Body)) // valid until the next row
		return d, err
	}, func(d stored) (err error) {
		n++
		if original, err = packed.AppendUnpacked(original[:0], d.Body); err != nil || canonical.Sum(original) != canonical.Digest(d.Digest) {
			damaged(canonical.Digest(d.Digest))
		}
		return nil
	}, `SELECT digest, body FROM documents
		UNION ALL
		SELECT DISTINCT document, NULL::bytea FROM observations o
		WHERE document IS NOT NULL AND NOT EXISTS (SELECT FROM documents WHERE digest = o.document)`)
	return n, err
}
