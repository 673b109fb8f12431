// Package pipeline runs stages: consumers of streams whose effects, events and
// checkpoint commit in one fenced PostgreSQL transaction. So each event takes
// effect exactly once, whatever crashes.
//
// It knows nothing of what the events mean, and a stage's database need not be
// the one that its inputs come from.
package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/crashpoint"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/meter"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/streams"
)

// Stage describes a consumer.
type Stage struct {
	Name   string
	Inputs []streams.Stream
	// Partitions is how many workers can share the stage. An event belongs to
	// its own partition modulo this number, which must never change.
	Partitions int
	Handler    Handler
	// Every, if set, is how long the stage may be idle before its handler is
	// called with an empty batch, as it also is at the start.
	Every time.Duration
	// HeadsOnly suits a handler that events only wake. Its inputs must be this database's.
	// It is given the position of the last event whenever that moves, and no event is read.
	HeadsOnly bool
}

// Handler is a stage's own logic. It must tolerate seeing an event again, which
// happens on a replay and in a new epoch.
type Handler interface {
	// Prepare does the slow work, outside any transaction. Each input's events
	// come in order. What it reads of its own partitions' rows is still true
	// when Apply runs, or Apply does not run. A nil Apply writes nothing.
	Prepare(ctx context.Context, batch []streams.Event) (Apply, error)
}

// Apply writes effects to tx and events to out.
type Apply func(ctx context.Context, tx pgx.Tx, out *outbox.Batch) error

// Limits bounds a batch. One event is always taken, whatever its size.
type Limits struct {
	Events int
	// Bytes counts the events' data and weight.
	Bytes int
}

// BatchBytes keeps a batch to a fraction of a second, and some tens of megabytes of memory.
const BatchBytes = 4 << 20

// Runner is what a process needs to take part in a pipeline.
type Runner struct {
	lease.Worker
	// Bus may be nil for work that only commits, to streams that are not relayed.
	Bus    *streams.Bus
	Limits Limits
}

// Run works on this process's share of the stage until ctx ends. A failed batch
// is tried again from the checkpoint; none is ever skipped.
func (r Runner) Run(ctx context.Context, stage Stage) error {
	if err := Register(ctx, r.Pool, stage); err != nil {
		return err
	}
	return r.Share(ctx, stage.Name, stage.Partitions, func(ctx context.Context, held lease.Held) error {
		return (&consumer{Runner: r, stage: stage, held: held}).run(hclog.WithContext(ctx, r.Log))
	})
}

// Commit runs apply in a transaction that commits, with apply's events, only
// if the leases are still held.
func (r Runner) Commit(ctx context.Context, held lease.Held, apply Apply) error {
	return r.transact(ctx, held.Job(), held.Fence, apply)
}

// Exclusively runs apply while no leased worker can commit. Afterwards those of
// the named jobs start again from what the database says.
func (r Runner) Exclusively(ctx context.Context, jobs []string, apply Apply) error {
	return r.transact(ctx, "", func(ctx context.Context, tx pgx.Tx) error { return lease.Revoke(ctx, tx, jobs...) }, apply)
}

// Transact runs apply, with its events, for a writer that needs no lease because it takes locks of its own.
func (r Runner) Transact(ctx context.Context, apply Apply) error {
	return r.transact(ctx, "", func(context.Context, pgx.Tx) error { return nil }, apply)
}

func (r Runner) transact(ctx context.Context, job string, guard func(context.Context, pgx.Tx) error, apply Apply) error {
	var grown []string
	err := pgx.BeginFunc(ctx, r.Pool, func(tx pgx.Tx) (err error) {
		if err := guard(ctx, tx); err != nil {
			return err
		}
		var out outbox.Batch
		if err := apply(ctx, tx, &out); err != nil {
			return err
		}
		grown, err = out.Flush(ctx, tx)
		crashpoint.Committing(job, grown, err)
		return err
	})
	crashpoint.Committed(job, grown, err)
	if errors.Is(err, lease.ErrLost) {
		meter.From(ctx).Fenced(job)
	}
	for _, stream := range grown {
		if r.Bus != nil {
			r.Bus.Wake(stream)
		}
	}
	return err
}
