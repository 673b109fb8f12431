package catalogue

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

// Ask requests a publication now, and returns the newest entry once a worker has made one.
func Ask(ctx context.Context, db postgres.DB) (Entry, error) {
	var request int64
	if err := db.QueryRow(ctx, `INSERT INTO publication_requests DEFAULT VALUES RETURNING id`).Scan(&request); err != nil {
		return Entry{}, err
	}
	// A request that nobody waits for must not be served later.
	defer func() {
		_, _ = db.Exec(context.WithoutCancel(ctx), `DELETE FROM publication_requests WHERE id = $1`, request)
	}()
	if err := pipeline.Poll(ctx, func() (ended bool, err error) {
		err = db.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM publication_requests WHERE id = $1)`, request).Scan(&ended)
		return ended, err
	}); err != nil {
		return Entry{}, err
	}
	return Latest(ctx, db)
}

// Requests returns the numbers of the requests that no snapshot has served.
func Requests(ctx context.Context, db postgres.DB) ([]int64, error) {
	return postgres.Select(ctx, db, pgx.RowTo[int64], `SELECT id FROM publication_requests WHERE NOT served`)
}

// Pending reports whether a request waits, or the folder has yet to follow the newest entry.
func Pending(ctx context.Context, db postgres.DB) (pending bool, err error) {
	err = db.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM publication_requests WHERE NOT served)
		    OR EXISTS (SELECT FROM publications WHERE envelope IS NOT NULL AND NOT installed)`, postgres.PlanOnce).Scan(&pending)
	return pending, err
}

// Serve records that the newest entry answers the requests. MarkInstalled ends them.
func Serve(ctx context.Context, tx pgx.Tx, requests []int64) error {
	_, err := tx.Exec(ctx, `UPDATE publication_requests SET served = true WHERE id = ANY ($1)`, requests)
	return err
}
