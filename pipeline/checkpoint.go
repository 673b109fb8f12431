package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/streams"
)

// Register gives a stage its checkpoints, so that its lag shows before any
// worker has run. It is idempotent, and looks before it inserts: ON CONFLICT
// alone would wait for a frozen worker that has updated the row.
func Register(ctx context.Context, db postgres.DB, stage Stage) error {
	for _, input := range stage.Inputs {
		if _, err := db.Exec(ctx, `
			INSERT INTO checkpoints (stage, stream, partition) SELECT $1, $2, generate_series(0, $3 - 1)
			WHERE NOT EXISTS (SELECT FROM checkpoints WHERE stage = $1 AND stream = $2)
			ON CONFLICT DO NOTHING`, stage.Name, input.Name, stage.Partitions); err != nil {
			return fmt.Errorf("register %s: %w", stage.Name, err)
		}
	}
	return nil
}

// Rewind makes a stage consume its inputs again from position seq, or from the
// first that is kept. It never moves a checkpoint forward.
func Rewind(ctx context.Context, tx pgx.Tx, stage string, seq uint64) error {
	if err := lease.Revoke(ctx, tx, stage); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `
		UPDATE checkpoints SET seq = greatest($2, pruned(stream)) WHERE stage = $1 AND seq > greatest($2, pruned(stream))`, stage, max(seq, 1)-1)
	return err
}

// Applied returns the last sequence, up to head, that every stage of this
// database has applied. A checkpoint of another epoch has applied nothing.
func Applied(ctx context.Context, db postgres.DB, stream string, head streams.Position) (seq uint64, err error) {
	err = db.QueryRow(ctx, `
		SELECT least(min(CASE WHEN epoch = $2 THEN seq ELSE 0 END), $3) FROM checkpoints WHERE stream = $1`,
		stream, head.Epoch, head.Seq).Scan(&seq)
	return seq, err
}

// SkipUnattended moves a stage's checkpoints to the heads of its local inputs,
// unless it has a worker. It suits only a stage that needs no event's content.
func SkipUnattended(ctx context.Context, db postgres.DB, stage string) error {
	_, err := db.Exec(ctx, `
		UPDATE checkpoints c SET epoch = s.epoch, seq = head FROM streams s
		WHERE name = stream AND (c.epoch, seq) <> (s.epoch, head) AND NOT EXISTS (SELECT FROM live_workers WHERE job = $1)
		  AND c.ctid IN (SELECT ctid FROM checkpoints WHERE stage = $1 FOR UPDATE SKIP LOCKED)`, stage)
	return err
}

// cursor is a worker's copy of its checkpoints on one input.
type cursor struct {
	stage, stream, epoch string
	seqs                 map[int]uint64
}

// load reads the checkpoints, first moving any of another epoch to the start of
// this one. It reports whether that discarded progress.
//
// An epoch that keeps the outbox keeps its positions, so what a stage had applied
// before it was pruned stays applied. Any other pruned event is a gap.
func (c *cursor) load(ctx context.Context, tx pgx.Tx, partitions []int) (restarted bool, err error) {
	type checkpoint struct {
		Partition int
		Epoch     string
		Seq       uint64
		Restart   uint64
	}
	c.seqs = map[int]uint64{}
	if err := postgres.Each(ctx, tx, pgx.RowToStructByPos[checkpoint], func(stored checkpoint) error {
		if stored.Epoch != c.epoch {
			restarted, stored.Seq = restarted || stored.Seq > stored.Restart, stored.Restart
		}
		c.seqs[stored.Partition] = stored.Seq
		return nil
	}, `SELECT partition, epoch, seq, least(seq, pruned(stream)) FROM checkpoints WHERE stage = $1 AND stream = $2 AND partition = ANY ($3)`,
		c.stage, c.stream, partitions); err != nil {
		return false, err
	}
	if len(c.seqs) != len(partitions) {
		return false, fmt.Errorf("%w: %s has lost checkpoints on %s", lease.ErrResign, c.stage, c.stream)
	}
	_, err = tx.Exec(ctx, `
		UPDATE checkpoints SET epoch = $4, seq = least(seq, pruned(stream))
		WHERE stage = $1 AND stream = $2 AND partition = ANY ($3) AND epoch <> $4`,
		c.stage, c.stream, partitions, c.epoch)
	return restarted, err
}

func (c *cursor) oldest() streams.Position {
	return streams.Position{Epoch: c.epoch, Seq: slices.Min(slices.Collect(maps.Values(c.seqs)))}
}

var errCheckpointMoved = errors.New("a checkpoint is not where this worker left it")

// advance moves every checkpoint that is below seq up to it. Comparing with the
// old values catches a database that was restored under a running worker.
func (c *cursor) advance(ctx context.Context, tx pgx.Tx, seq uint64) error {
	var partitions []int
	var old []uint64
	for partition, applied := range c.seqs {
		if applied < seq {
			partitions, old = append(partitions, partition), append(old, applied)
			c.seqs[partition] = seq
		}
	}
	tag, err := tx.Exec(ctx, `
		UPDATE checkpoints c SET seq = $4 FROM unnest($5::integer[], $6::bigint[]) AS old (partition, seq)
		WHERE stage = $1 AND stream = $2 AND epoch = $3 AND c.partition = old.partition AND c.seq = old.seq`,
		postgres.PlanOnce, c.stage, c.stream, c.epoch, seq, partitions, old)
	if err == nil && tag.RowsAffected() != int64(len(partitions)) {
		return errCheckpointMoved
	}
	return err
}
