// Package prune deletes the events that nobody needs any more, from the outbox
// and then from JetStream, and gives their space back.
package prune

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/consumers"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/streams"
)

// Job names the lease.
const Job = "prune"

// Pruner works under a lease. Two at once do no harm. For local streams it needs no bus.
type Pruner struct {
	pipeline.Runner
	Held lease.Held
	// Floor, if set, returns the position after which something else needs a stream.
	// Its stages, its relay and its registered consumers are always counted.
	Floor func(context.Context, pgx.Tx, streams.Stream) (streams.Position, error)
}

// Lapse ends the registrations that have been silent for too long, and logs each.
func (p Pruner) Lapse(ctx context.Context) (lapsed []consumers.Lapsed, err error) {
	if err := p.Commit(ctx, p.Held, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) (err error) {
		lapsed, err = consumers.Lapse(ctx, tx)
		return err
	}); err != nil {
		return nil, err
	}
	for _, c := range lapsed {
		p.Log.Warn("a silent consumer's registration has lapsed, so events are no longer kept for it",
			"consumer", c.Name, "stream", c.Stream, "holder", c.Holder, "renewed", c.Renewed.UTC().Format(time.RFC3339))
	}
	return lapsed, nil
}

// Stream deletes the events that are older than keep and that nobody needs, a
// batch to a transaction, and returns how many.
func (p Pruner) Stream(ctx context.Context, s streams.Stream, keep time.Duration) (total uint64, err error) {
	for {
		events, err := p.batch(ctx, s, keep)
		if err != nil {
			return total, fmt.Errorf("prune %s: %w", s.Name, err)
		}
		if total += events; events == 0 {
			return total, nil
		}
	}
}

// batch is fenced, and a replay or a rebuild waits for fenced transactions. So
// neither can move a checkpoint back, or empty the outbox, while it runs.
func (p Pruner) batch(ctx context.Context, s streams.Stream, keep time.Duration) (events uint64, err error) {
	err = p.Commit(ctx, p.Held, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) error {
		bounds, err := outbox.Bounds(ctx, tx, s.Name)
		if err != nil {
			return err
		}
		spare := bounds.Head
		if !s.Local {
			if spare, err = p.relayed(ctx, s, bounds); err != nil || spare == 0 {
				return err
			}
		}
		floor, err := p.floor(ctx, tx, s, streams.Position{Epoch: bounds.Epoch, Seq: bounds.Head})
		if err != nil {
			return err
		}
		events, err = outbox.Prune(ctx, tx, s.Name, min(floor, spare), keep)
		return err
	})
	return events, err
}

// relayed returns the last sequence that the relay does not need, and has JetStream follow the outbox's horizon.
func (p Pruner) relayed(ctx context.Context, s streams.Stream, bounds streams.Bounds) (uint64, error) {
	relayed, err := p.Bus.Extent(ctx, s)
	switch {
	case errors.Is(err, streams.ErrNoStream):
		return 0, nil
	case err != nil:
		return 0, err
	case relayed.Head.Epoch != bounds.Epoch || relayed.Head.Seq <= bounds.Horizon || relayed.Head.Seq > bounds.Head:
		return 0, nil // the relay comes first
	}
	// JetStream follows what earlier batches have committed, so it never holds less than the outbox.
	if relayed.Horizon < bounds.Horizon {
		err = p.Bus.Purge(ctx, s, bounds.Horizon)
	}
	// The relay compares JetStream's last event with the outbox's, so that one stays.
	return relayed.Head.Seq - 1, err
}

// floor returns the last sequence that no reader needs. Nobody registers until tx ends.
func (p Pruner) floor(ctx context.Context, tx pgx.Tx, s streams.Stream, head streams.Position) (uint64, error) {
	registered, err := consumers.Floor(ctx, tx, s.Name, head)
	if err != nil {
		return 0, err
	}
	applied, err := pipeline.Applied(ctx, tx, s.Name, head)
	if err != nil || p.Floor == nil {
		return min(registered, applied), err
	}
	other, err := p.Floor(ctx, tx, s)
	return min(registered, applied, other.Seq), err
}
