package outbox

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/streams"
)

// Declare makes this database the origin of the streams. It is idempotent.
func Declare(ctx context.Context, db postgres.DB, all ...streams.Stream) error {
	_, err := db.Exec(ctx, `
		INSERT INTO streams (name) SELECT unnest($1::text[]) EXCEPT SELECT name FROM streams ORDER BY 1 ON CONFLICT DO NOTHING`, names(all))
	return err
}

// Declared reports whether this database is the origin of a stream.
func Declared(ctx context.Context, db postgres.DB, stream string) (own bool, err error) {
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM streams WHERE name = $1)`, stream).Scan(&own)
	return own, err
}

// NewEpoch keeps a stream's events and gives them a new, random epoch, so that
// every consumer starts again from the first that is kept.
func NewEpoch(ctx context.Context, tx pgx.Tx, stream string) error {
	_, err := tx.Exec(ctx, `UPDATE streams SET epoch = DEFAULT WHERE name = $1`, stream)
	return err
}

// Clear empties every stream and gives each a new epoch. The caller must have
// fenced all writers out.
func Clear(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `TRUNCATE outbox; DELETE FROM horizons; UPDATE streams SET epoch = DEFAULT, head = 0`)
	return err
}

func names(all []streams.Stream) []string {
	out := make([]string, len(all))
	for i, s := range all {
		out[i] = s.Name
	}
	return out
}
