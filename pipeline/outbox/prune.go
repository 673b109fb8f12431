package outbox

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

// One call of Prune deletes at most so many rows, and stops at so many bytes.
const (
	pruneRows  = 2000
	pruneBytes = 32 << 20
)

// Prune deletes some of a stream's oldest events, and returns how many. It leaves
// no hole, and keeps the last event, all after floor, and all younger than keep.
func Prune(ctx context.Context, tx pgx.Tx, stream string, floor uint64, keep time.Duration) (events uint64, err error) {
	err = tx.QueryRow(ctx, `
		WITH oldest AS (
		    SELECT id, bool_and(committed_at <= clock_timestamp() - $3::interval) OVER run AS due,
		           sum(length(payload)) OVER run - length(payload) AS bytes_before
		    FROM (SELECT * FROM outbox WHERE stream = $1 AND last_seq <= least($2, (SELECT head - 1 FROM streams WHERE name = $1))
		          ORDER BY last_seq LIMIT $4) first_rows
		    WINDOW run AS (ORDER BY last_seq)),
		gone AS (DELETE FROM outbox WHERE id = ANY (ARRAY(SELECT id FROM oldest WHERE due AND bytes_before < $5)) RETURNING events, last_seq),
		mark AS (
		    INSERT INTO horizons SELECT $1, max(last_seq) FROM gone HAVING count(*) > 0
		    ON CONFLICT (stream) DO UPDATE SET seq = excluded.seq)
		SELECT coalesce(sum(events), 0) FROM gone`, stream, floor, keep, pruneRows, pruneBytes).Scan(&events)
	return events, err
}

// Aged returns the streams that have an event, other than their last, that is older than keep.
func Aged(ctx context.Context, db postgres.DB, keep time.Duration) ([]string, error) {
	return postgres.Select(ctx, db, pgx.RowTo[string], `
		SELECT name FROM streams, LATERAL (SELECT last_seq, committed_at FROM outbox WHERE stream = name ORDER BY last_seq LIMIT 1) oldest
		WHERE last_seq < head AND committed_at <= clock_timestamp() - $1::interval ORDER BY name`, keep)
}

// Pruned returns the last sequence that Prune has deleted. An event after it that the outbox lacks was lost.
func Pruned(ctx context.Context, db postgres.DB, stream string) (seq uint64, err error) {
	err = db.QueryRow(ctx, `SELECT pruned($1)`, stream).Scan(&seq)
	return seq, err
}
