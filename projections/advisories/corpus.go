package advisories

import (
	"context"
	"crypto/sha256"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/manifest"
)

// EachPublished visits the records that have a document in force, in the byte order of their JSON.
func EachPublished(ctx context.Context, db postgres.DB, visit func(manifest.Advisory) error) error {
	return postgres.Each(ctx, db, func(row pgx.CollectableRow) (a manifest.Advisory, err error) {
		err = row.Scan(&a.Record.Source, &a.Record.ID, (*column.Digest)(&a.Document), (*Metadata)(&a.Advisory))
		return a, err
	}, visit, `
		SELECT source, id, document, metadata FROM advisories JOIN records ON row = record
		WHERE document IS NOT NULL ORDER BY `+column.JSONOrder("source", "id"))
}

// Provenance hashes the documents in force of the records that have facts. A
// revision that changes no statement moves this, and no stream of facts.
func Provenance(ctx context.Context, db postgres.DB) (canonical.Digest, error) {
	hash := sha256.New()
	err := postgres.Each(ctx, db, pgx.RowTo[[]byte], func(document []byte) error {
		_, err := hash.Write(document)
		return err
	}, `SELECT document FROM advisories a WHERE EXISTS (SELECT FROM facts WHERE record = a.record OFFSET 0) ORDER BY record`)
	return canonical.Digest(hash.Sum(nil)), err
}
