// Package relay copies a stream from the outbox into JetStream.
//
// It keeps no checkpoint: JetStream's last sequence is the last position that
// was relayed. So whatever JetStream loses is simply relayed again.
package relay

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/crashpoint"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/streams"
)

// Job names the lease of a stream's relay.
func Job(s streams.Stream) string { return "relay/" + s.Name }

// Run relays s, whenever this process holds its lease, until ctx ends.
func Run(ctx context.Context, r pipeline.Runner, s streams.Stream) error {
	return r.Share(ctx, Job(s), 1, func(ctx context.Context, held lease.Held) error {
		return (&relay{Runner: r, stream: s, held: held}).run(ctx)
	})
}

// Await returns once JetStream holds every event committed to s before the call.
func Await(ctx context.Context, r pipeline.Runner, s streams.Stream) error {
	var goal streams.Position
	return pipeline.Poll(ctx, func() (bool, error) {
		extent, trouble := r.Bus.Extent(ctx, s)
		bounds, err := outbox.Bounds(ctx, r.Pool, s.Name)
		if err != nil {
			return false, err
		}
		if bounds.Epoch != goal.Epoch {
			goal = streams.Position{Epoch: bounds.Epoch, Seq: bounds.Head}
		}
		// Any trouble is one that the relay is riding out, and logs.
		return trouble == nil && extent.Head.Epoch == goal.Epoch && extent.Covers(bounds.Horizon) &&
			goal.Seq <= extent.Head.Seq && extent.Head.Seq <= bounds.Head, nil
	})
}

type relay struct {
	pipeline.Runner
	stream streams.Stream
	held   lease.Held
	// at and committed identify the last event in JetStream. While it has none,
	// at is the outbox's horizon and committed is zero.
	at        streams.Position
	committed time.Time
}

func (r *relay) run(ctx context.Context) error {
	wakes, unsubscribe, err := r.Bus.Wakes(r.stream.Name)
	if err != nil {
		return err
	}
	defer unsubscribe()
	if err := r.replicate(ctx); err != nil {
		return err
	}
	for err = r.align(ctx); err == nil; {
		if err = r.forward(ctx); err == nil {
			select {
			case <-wakes:
			case <-time.After(r.Patrol()):
				err = r.realign(ctx)
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
		if errors.Is(err, outbox.ErrDisowned) {
			err = r.align(ctx)
		}
	}
	return err
}

// replicate gives an existing stream the number of replicas that this process
// asks for. If the cluster cannot, events flow all the same.
func (r *relay) replicate(ctx context.Context) error {
	extent, err := r.Bus.Extent(ctx, r.stream)
	switch {
	case errors.Is(err, streams.ErrNoStream):
		return nil
	case err != nil, r.Bus.Replicated(extent):
		return err
	}
	return r.Commit(ctx, r.held, func(ctx context.Context, _ pgx.Tx, _ *outbox.Batch) error {
		switch err := r.Bus.Replicate(ctx, r.stream); {
		case errors.Is(err, context.DeadlineExceeded), ctx.Err() != nil:
			return err
		case err != nil:
			r.Log.Error("the number of replicas is unchanged until this relay starts again", "error", err)
		default:
			r.Log.Info("changed the number of replicas", "stream", r.stream.Name, "replicas", r.Bus.Replicas)
		}
		return nil
	})
}

// forward publishes until JetStream has all that the outbox has.
func (r *relay) forward(ctx context.Context) error {
	for {
		events, err := outbox.Read(ctx, r.Pool, r.stream.Name, r.at.Seq)
		if err != nil {
			return err
		}
		// What was read continues what was published only if the outbox still
		// holds the latter.
		if err := outbox.Vouch(ctx, r.Pool, r.stream.Name, r.published(), r.committed); err != nil || len(events) == 0 {
			return err
		}
		crashpoint.Reach(r.held.Job(), crashpoint.BeforePublish)
		if err := r.Bus.Publish(ctx, events); err != nil {
			crashpoint.Reach(r.held.Job(), crashpoint.AfterFailure)
			return err
		}
		crashpoint.Reach(r.held.Job(), crashpoint.AfterPublish)
		last := events[len(events)-1]
		r.at, r.committed = last.Position, last.Time
	}
}

// published returns the position of the last event in JetStream, or the start of the epoch.
func (r *relay) published() streams.Position {
	if r.committed.IsZero() {
		return streams.Position{Epoch: r.at.Epoch}
	}
	return r.at
}

// realign notices a stream that was wiped or cut while there was nothing to publish.
func (r *relay) realign(ctx context.Context) error {
	extent, err := r.Bus.Extent(ctx, r.stream)
	if err == nil && extent.Head == r.at {
		if extent.Covers(0) {
			return nil
		}
		if bounds, err := outbox.Bounds(ctx, r.Pool, r.stream.Name); err != nil || extent.Covers(bounds.Horizon) {
			return err
		}
	}
	return r.align(ctx)
}

// align makes JetStream hold the start of the outbox, and finds where that ends.
// It runs under the fence, so that a deposed relay does not reset the stream.
func (r *relay) align(ctx context.Context) error {
	diverged := false
	err := r.Commit(ctx, r.held, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) error {
		// JetStream is pruned after the outbox, so read in this order it never seems to lack what was pruned.
		extent, trouble := r.Bus.Extent(ctx, r.stream)
		bounds, err := outbox.Bounds(ctx, tx, r.stream.Name)
		if err != nil {
			return err
		}
		start := streams.Position{Epoch: bounds.Epoch, Seq: bounds.Horizon}
		r.at, r.committed = start, time.Time{}
		switch {
		case errors.Is(trouble, streams.ErrNoStream), trouble == nil && extent.Head.Epoch != start.Epoch:
			return r.Bus.Reset(ctx, r.stream, start)
		case trouble != nil, extent.Head == start && extent.Events == 0:
			return trouble
		}
		if diverged, err = r.diverged(ctx, tx, extent); err != nil {
			return err
		}
		switch {
		case diverged:
			r.Log.Warn("JetStream holds events that the outbox does not: starting a new epoch", "stream", r.stream.Name)
			return outbox.NewEpoch(ctx, tx, r.stream.Name)
		case r.committed.IsZero(), !extent.Covers(start.Seq):
			r.Log.Warn("JetStream has lost events: refilling it from the outbox", "stream", r.stream.Name)
			r.at, r.committed = start, time.Time{}
			return r.Bus.Reset(ctx, r.stream, start)
		}
		return nil
	})
	if err == nil && diverged {
		return r.align(ctx)
	}
	return err
}

// diverged reports whether JetStream's last event is not the outbox's at that
// position. If it is, the relay goes on from there.
func (r *relay) diverged(ctx context.Context, tx pgx.Tx, extent streams.Extent) (bool, error) {
	if extent.Head.Seq <= r.at.Seq {
		return false, nil // its tail was lost, and what is left has been pruned
	}
	ours, err := outbox.Read(ctx, tx, r.stream.Name, extent.Head.Seq-1)
	if err != nil || len(ours) == 0 {
		return true, err
	}
	if ours[0].Position.Seq != extent.Head.Seq {
		return false, nil // the same, just now
	}
	theirs, err := r.Bus.Get(ctx, r.stream, extent.Head.Seq)
	switch {
	case errors.Is(err, streams.ErrGap):
		return false, nil
	case errors.Is(err, streams.ErrForeign):
		return true, nil
	}
	r.at, r.committed = ours[0].Position, ours[0].Time
	return !ours[0].Same(theirs), err
}
