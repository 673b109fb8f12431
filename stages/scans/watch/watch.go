// Package watch is the findings stage. It keeps each tenant's findings equal to a fresh
// match of its SBOMs, and announces every difference on the tenant's feed.
//
// It reaches the hub as any subscriber does, through events and the match API. An event only
// says which components to ask about again, so seeing one twice changes nothing. A tenant's
// work is in one partition, and a worker takes one step at a time. So no advisory falls between
// two steps: either an evaluation's snapshot has it, or its event finds what that step committed.
package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/sourcegraph/conc/pool"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

// Stage is a process's means of working on findings.
type Stage struct {
	// Runner is on the tenants' database, and needs no bus.
	pipeline.Runner
	Hub hubclient.Client
	// NATS, if set, carries the hub's events. Otherwise they come over HTTP.
	NATS *nats.Conn
	// Now, if set, is the clock by which exceptions expire.
	Now func() time.Time
}

// Run works on this process's share of the tenants until ctx ends.
func (s Stage) Run(ctx context.Context) error {
	if s.Now == nil {
		s.Now = time.Now
	}
	return s.Share(ctx, watched.Stage, tenants.Partitions, func(ctx context.Context, held lease.Held) error {
		w := &worker{Stage: s, held: held, turn: make(chan struct{}, 1)}
		loops := pool.New().WithContext(ctx).WithCancelOnError().WithFirstError()
		watching := make(chan struct{})
		loops.Go(func(ctx context.Context) error { return w.attend(ctx, watching) })
		for _, stream := range scans.Inputs() {
			loops.Go(func(ctx context.Context) error {
				select { // with no image to watch, a bulk load's events are not worth reading
				case <-watching:
					return w.follow(ctx, stream)
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			})
		}
		return loops.Wait()
	})
}

// worker is the stage under one set of leases.
type worker struct {
	Stage
	held lease.Held
	turn chan struct{}
}

// step runs do while the worker does nothing else. Steps are taken in the order in which they are asked for.
func (w *worker) step(ctx context.Context, do func() error) error {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
		return do()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *worker) commit(ctx context.Context, apply pipeline.Apply) error {
	return w.Commit(ctx, w.held, apply)
}

// attend does all that is not led by the hub's events. It closes watching once there is an image.
func (w *worker) attend(ctx context.Context, watching chan<- struct{}) error {
	news, err := scans.Listen(w.Worker)
	if err != nil {
		return err
	}
	defer news.Close()
	if err := w.reindex(ctx); err != nil {
		return err
	}
	for {
		agenda, err := watched.ReadAgenda(ctx, w.Pool, w.held.Partitions, w.Now())
		if err != nil {
			return err
		}
		if agenda.Watching && watching != nil {
			close(watching)
			watching = nil
		}
		busy, err := w.takeUp(ctx, agenda)
		if err == nil && !busy {
			err = news.Await(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// takeUp does a little of each kind of work, so that no kind waits for another's backlog. Rechecks come last.
func (w *worker) takeUp(ctx context.Context, agenda watched.Agenda) (busy bool, err error) {
	for _, cursor := range agenda.Unread {
		if err := w.readFeed(ctx, cursor); err != nil {
			return false, fmt.Errorf("read a tenant's feed: %w", err)
		}
	}
	for _, tenant := range agenda.Expired {
		if err := w.step(ctx, func() error { return w.applyPolicy(ctx, tenant) }); err != nil {
			return false, err
		}
	}
	for due, turns := agenda.Due, 0; due && turns < feedPage; turns++ {
		if err := w.step(ctx, func() (err error) { due, err = w.evaluateNext(ctx); return err }); err != nil {
			return false, err
		}
	}
	if busy = agenda.Due || len(agenda.Unread)+len(agenda.Expired) > 0; busy || !agenda.Unsure || !w.settled(ctx) {
		return busy, nil
	}
	return false, w.step(ctx, func() error { return w.recheck(ctx) })
}

// reindex indexes again what an older matcher indexed, since it may have looked under other keys.
func (w *worker) reindex(ctx context.Context) error {
	outdated, err := watched.Outdated(ctx, w.Pool, w.held.Partitions)
	if errors.Is(err, watched.ErrNewer) {
		return fmt.Errorf("%w: %w", lease.ErrResign, err)
	}
	for i := 0; i < len(outdated) && err == nil; i++ {
		err = w.reconcile(ctx, outdated[i])
	}
	return err
}
