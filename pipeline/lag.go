package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

// Lag is how far a stage's slowest partition is behind one input.
type Lag struct {
	Stage  string
	Stream string
	Epoch  string
	Head   uint64
	// Events is how many positions lie between the checkpoint and the head.
	Events uint64
	// Age is how long ago the first of them was committed.
	Age time.Duration
}

// Lags returns, as of one moment, the lag of every stage on the streams of its
// own database. If all are zero then nothing is in flight, since a stage's
// events commit with its checkpoint.
func Lags(ctx context.Context, db postgres.DB) ([]Lag, error) {
	return postgres.Select(ctx, db, pgx.RowToStructByPos[Lag], `
		SELECT stage, name, epoch, head, head - seq, coalesce(
		    (SELECT clock_timestamp() - committed_at FROM outbox WHERE stream = name AND last_seq > seq ORDER BY last_seq LIMIT 1), '0')
		FROM (SELECT stage, name, s.epoch, head, min(CASE WHEN c.epoch = s.epoch THEN least(seq, head) ELSE least(seq, pruned(name)) END) AS seq
		      FROM checkpoints c JOIN streams s ON s.name = c.stream GROUP BY stage, name) slowest
		ORDER BY stage, name`, postgres.PlanOnce)
}

// Await returns once the stage has applied every event that was committed
// before the call. Awaiting each stage in the order of flow therefore drains a
// pipeline, however busy others keep it.
func Await(ctx context.Context, db postgres.DB, stage string) error {
	goals := map[string]Lag{}
	return Poll(ctx, func() (bool, error) {
		lags, err := Lags(ctx, db)
		pending := slices.DeleteFunc(lags, func(now Lag) bool {
			if now.Stage != stage {
				return true
			}
			if goals[now.Stream].Epoch != now.Epoch {
				goals[now.Stream] = now
			}
			return now.Head-now.Events >= goals[now.Stream].Head
		})
		return len(pending) == 0, err
	})
}

// Poll calls check until it reports true or fails: at once, then less and less
// often, down to twenty times a second.
func Poll(ctx context.Context, check func() (bool, error)) error {
	for pause := time.Millisecond; ; pause = min(pause+pause/4, 50*time.Millisecond) {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
