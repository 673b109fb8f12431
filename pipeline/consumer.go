package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/sourcegraph/conc"

	"github.com/vulnstream/vulnstream/pipeline/crashpoint"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/meter"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/streams"
)

// consumer runs a stage under one set of leases. It has one way to recover
// from anything: it ends, and its successor starts from the checkpoints.
//
// It reads each input whole and drops other workers' partitions. That lets it
// see any gap, and brings an idle partition's checkpoint to the head.
type consumer struct {
	Runner
	stage   Stage
	held    lease.Held
	cursors map[string]*cursor
}

func (c *consumer) run(ctx context.Context) error {
	var feeders conc.WaitGroup
	defer feeders.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	deliveries, batches := make(chan delivery, 32), make(chan batch)
	c.cursors = map[string]*cursor{}
	for _, input := range c.stage.Inputs {
		cursor, err := c.open(ctx, input)
		if err != nil {
			return err
		}
		c.cursors[input.Name] = cursor
		from, applied := cursor.oldest(), maps.Clone(cursor.seqs)
		feeders.Go(func() {
			fail(c.follow(ctx, input, from, func(e streams.Event, more bool) error {
				seq, held := applied[e.Partition%c.stage.Partitions]
				select {
				case deliveries <- delivery{event: e, wanted: held && e.Position.Seq > seq, more: more}:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			}))
		})
	}
	feeders.Go(func() { collect(ctx, c.Limits, deliveries, batches) })

	for pause := time.Duration(0); ; pause = c.stage.Every {
		var idle <-chan time.Time
		if c.stage.Every > 0 {
			idle = time.After(pause)
		}
		var err error
		select {
		case b := <-batches:
			err = c.held.Finish(ctx, func() error { return c.apply(ctx, b) })
		case <-idle:
			err = c.apply(ctx, batch{})
		case <-ctx.Done():
		}
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return err
		}
	}
}

// open loads the checkpoints on an input, once its relay has made it. Those of
// another epoch start again from the beginning of the current one.
func (c *consumer) open(ctx context.Context, input streams.Stream) (*cursor, error) {
	var epoch string
	if err := Poll(ctx, func() (bool, error) {
		extent, err := c.Bus.Extent(ctx, input)
		if epoch = extent.Head.Epoch; err == nil {
			err = outbox.Vouch(ctx, c.Pool, input.Name, streams.Position{Epoch: epoch}, time.Time{})
		}
		if errors.Is(err, streams.ErrNoStream) || errors.Is(err, outbox.ErrDisowned) {
			return false, nil
		}
		return true, err
	}); err != nil {
		return nil, err
	}
	cursor := &cursor{stage: c.stage.Name, stream: input.Name, epoch: epoch}
	return cursor, c.Commit(ctx, c.held, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) error {
		restarted, err := cursor.load(ctx, tx, c.held.Partitions)
		if restarted {
			c.Log.Info("the input has a new epoch, and is read from its start", "job", c.stage.Name, "stream", input.Name, "epoch", epoch)
		}
		return err
	})
}

func (c *consumer) apply(ctx context.Context, b batch) (err error) {
	var effects Apply
	ctx, measured := meter.Batch(ctx, c.stage.Name, len(b.events))
	defer func() {
		if err != nil || effects != nil || len(b.events) > 0 {
			measured(err)
		}
	}()
	if len(b.events) > 0 || b.seen == 0 {
		if effects, err = c.stage.Handler.Prepare(ctx, b.events); err != nil {
			return fmt.Errorf("prepare a batch: %w", err)
		}
	}
	if effects == nil && b.seen == 0 {
		return nil
	}
	if effects != nil {
		crashpoint.Reach(c.stage.Name, crashpoint.Prepared)
	}
	return c.Commit(ctx, c.held, func(ctx context.Context, tx pgx.Tx, out *outbox.Batch) error {
		for stream, e := range b.last {
			if err := outbox.Vouch(ctx, tx, stream, e.Position, e.Time); err != nil {
				return err
			}
			if err := c.cursors[stream].advance(ctx, tx, e.Position.Seq); err != nil {
				return err
			}
		}
		if effects == nil {
			return nil
		}
		return effects(ctx, tx, out)
	})
}
