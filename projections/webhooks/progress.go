package webhooks

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/streams"
)

// Turn is a webhook that is behind its feed, and how long it must still wait.
type Turn struct {
	ID   string
	Wait time.Duration
}

// Behind returns the enabled webhooks of some partitions' tenants that are not at their feed's head.
func Behind(ctx context.Context, db postgres.DB, partitions []int) ([]Turn, error) {
	return postgres.Select(ctx, db, pgx.RowToStructByPos[Turn], `SELECT w.id, greatest(next_try_at - clock_timestamp(), '0')`+withCursors+`
		WHERE t.partition = ANY ($1) AND disabled_at IS NULL AND (at.epoch, at.seq) <> (s.epoch, s.head)`, postgres.PlanOnce, partitions)
}

// Cursor is a position with the time at which its event was committed, by which another epoch can recognise it.
type Cursor struct {
	streams.Position
	Committed time.Time
}

// Hook is what a delivery needs.
type Hook struct {
	ID, URL, Stream string
	Secret          []byte
	Cursor          Cursor
}

// Load returns the webhook with that id, of any tenant.
func Load(ctx context.Context, db postgres.DB, id string) (h Hook, err error) {
	err = db.QueryRow(ctx, `SELECT w.id, url, s.name, secret, at.epoch, at.seq, passed_at`+withCursors+`WHERE w.id = $1`, postgres.PlanOnce, id).
		Scan(&h.ID, &h.URL, &h.Stream, &h.Secret, &h.Cursor.Epoch, &h.Cursor.Seq, (*column.Time)(&h.Cursor.Committed))
	return h, unknown(err)
}

// Progress is what has happened since a cursor was last saved.
type Progress struct {
	// Delivered is set if the target took an event, and Gap if the cursor passed any that were gone.
	Delivered, Gap bool
}

// Save stores the cursor. It returns ErrUnknown, and stores nothing, if the webhook has been deleted.
func (h Hook) Save(ctx context.Context, tx pgx.Tx, p Progress) error {
	set := `passed_at = $2`
	if p.Delivered {
		set += `, delivered_at = clock_timestamp(), ` + noFailures
	}
	if p.Gap {
		set += `, gaps = gaps + 1, gap_at = clock_timestamp()`
	}
	return change(ctx, tx, `
		WITH kept AS (UPDATE webhooks SET `+set+` WHERE id = $1 RETURNING id)
		INSERT INTO checkpoints (stage, stream, partition, epoch, seq) SELECT $3, $4, 0, $5, $6 FROM kept
		ON CONFLICT (stage, stream, partition) DO UPDATE SET epoch = $5, seq = $6`, postgres.PlanOnce,
		h.ID, pgtype.Timestamptz{Time: h.Cursor.Committed, Valid: !h.Cursor.Committed.IsZero()}, stage(h.ID), h.Stream, h.Cursor.Epoch, h.Cursor.Seq)
}

// Fail counts a failed try, and returns how many have failed in a row, over how long.
func (h Hook) Fail(ctx context.Context, tx pgx.Tx, reason string) (failures int, over time.Duration, err error) {
	err = tx.QueryRow(ctx, `
		UPDATE webhooks SET failures = failures + 1, failing_since = coalesce(failing_since, clock_timestamp()), last_error = $2
		WHERE id = $1 RETURNING failures, clock_timestamp() - failing_since`, h.ID, reason).Scan(&failures, &over)
	return failures, over, unknown(err)
}

// Postpone sets the next try.
func (h Hook) Postpone(ctx context.Context, tx pgx.Tx, by time.Duration) error {
	return change(ctx, tx, `UPDATE webhooks SET next_try_at = clock_timestamp() + $2::interval WHERE id = $1`, h.ID, by)
}

// Disable ends the tries. The webhook remembers its place, and no longer keeps the feed from being pruned.
func (h Hook) Disable(ctx context.Context, tx pgx.Tx) error {
	if err := change(ctx, tx, `UPDATE webhooks SET disabled_at = clock_timestamp(), next_try_at = NULL, start_seq = $2 WHERE id = $1`, h.ID, h.Cursor.Seq); err != nil {
		return err
	}
	return dropCursor(ctx, tx, h.ID)
}
