package app

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/prune"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/streams"
)

// feedsJob names the lease on pruning in the tenants' database.
const feedsJob = prune.Job + "/feeds"

// pruneEachFeed makes a round on the tenants' database. A feed with nothing old enough costs no transaction.
func pruneEachFeed(ctx context.Context, r pipeline.Runner, held lease.Held, keep time.Duration, done *Pruned) error {
	// The findings stage needs all of a feed on which it has no checkpoint yet.
	p := prune.Pruner{Runner: r, Held: held, Floor: func(ctx context.Context, tx pgx.Tx, s streams.Stream) (streams.Position, error) {
		return watched.FeedCheckpoint(ctx, tx, s.Name)
	}}
	lapsed, err := p.Lapse(ctx)
	if err != nil {
		return err
	}
	done.Lapsed = append(done.Lapsed, lapsed...)
	aged, err := outbox.Aged(ctx, r.Pool, keep)
	for i := 0; i < len(aged) && err == nil; i++ {
		var events uint64
		events, err = p.Stream(ctx, streams.Stream{Name: aged[i], Local: true}, keep)
		done.Events += events
	}
	return err
}

// keepFeedsPruned makes rounds, whenever this process holds the lease, until ctx ends.
func keepFeedsPruned(ctx context.Context, r pipeline.Runner, keep time.Duration) error {
	return r.Share(ctx, feedsJob, 1, func(ctx context.Context, held lease.Held) error {
		for {
			if err := pruneEachFeed(ctx, r, held, keep, &Pruned{}); errors.Is(err, lease.ErrLost) {
				return err
			} else if err != nil && ctx.Err() == nil {
				r.Log.Warn("pruning will be tried again", "error", err)
			}
			select {
			case <-time.After(pruneEventsEvery):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	})
}

// pruneFeeds makes one round. Only compact rewrites the outbox, since nothing measures the room for its copy.
func (h *Hub) pruneFeeds(ctx context.Context, keep time.Duration, compact bool, done *Pruned) error {
	if err := h.OpenScans(ctx); err != nil {
		return err
	}
	r := h.scansRunner(true)
	return r.Hold(ctx, feedsJob+"/once", func(ctx context.Context, held lease.Held) error {
		if err := pruneEachFeed(ctx, r, held, keep, done); err != nil || !compact {
			return err
		}
		reclaimed, err := prune.Outbox.Reclaim(ctx, r.Pool, true)
		if !reclaimed {
			done.Unfinished = append(done.Unfinished, "the space of tenants' events is not given back yet, because their table is in use")
		}
		return err
	})
}
