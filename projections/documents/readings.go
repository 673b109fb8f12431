package documents

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/canonical"
)

// keptReadings bounds the readings that are remembered of one source.
const keptReadings = 256

// Reading is what a generation found in some input. It stands until a later one observes
// anything of the source, or observations are deleted.
type Reading[T any] struct {
	Source string
	// Input names the input and the manner of reading it, and Content is the digest of its bytes.
	Input, Content canonical.Digest
	Generation     int64
	Found          T
}

// Load fills in the reading of r's source and input, and reports whether there is one that stands.
func (r *Reading[T]) Load(ctx context.Context, db postgres.DB) (bool, error) {
	err := db.QueryRow(ctx, `
		SELECT content, generation, found FROM readings r WHERE source = $1 AND input = $2
		AND NOT EXISTS (SELECT FROM generations WHERE source = $1 AND id > r.generation AND observed_at IS NOT NULL)`, r.Source, r.Input[:]).
		Scan((*column.Digest)(&r.Content), &r.Generation, column.JSON(&r.Found))
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// Save stores the reading in place of any of the same input.
func (r *Reading[T]) Save(ctx context.Context, tx pgx.Tx) error {
	var b pgx.Batch
	b.Queue(`
		DELETE FROM readings WHERE source = $1
		AND (input = $2 OR generation <= (SELECT generation FROM readings WHERE source = $1 ORDER BY generation DESC OFFSET $3 LIMIT 1))`,
		r.Source, r.Input[:], keptReadings)
	b.Queue(`INSERT INTO readings VALUES ($1, $2, $3, $4, $5)`, r.Source, r.Input[:], r.Content[:], r.Generation, canonical.Encode(r.Found))
	return tx.SendBatch(ctx, &b).Close()
}
