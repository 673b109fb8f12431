// Package webhook sends a tenant's events on findings to its URLs, signed, in order and at least once.
//
// A webhook is only a cursor on its tenant's feed, so there is no queue that could disagree with
// the feed. Each one that is behind has a goroutine, which holds no transaction while it waits for its target.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/webhooks"
	"github.com/vulnstream/vulnstream/stages/scans"
)

// Job names the leases.
const Job = "webhooks"

// connections is how many deliveries use the database at once. The pool also renews the leases.
const connections = 4

// Stage is a process's means of delivering.
type Stage struct {
	// Runner is on the tenants' database, and needs no bus.
	pipeline.Runner
	// Allowed is checked at every try. Nothing in the database can widen it.
	Allowed AllowList
	// Retries, if set, replace the default.
	Retries Retries
}

// Announce makes Allowed the list that every process checks a new webhook against.
func (s Stage) Announce(ctx context.Context) error {
	return webhooks.SavePrefixes(ctx, s.Pool, s.Allowed.given)
}

// Run delivers for this process's share of the tenants until ctx ends. It takes no lease before there is a webhook.
func (s Stage) Run(ctx context.Context) error {
	s.Retries = cmp.Or(s.Retries, defaultRetries)
	if err := s.awaitWebhook(ctx); err != nil {
		return err
	}
	sender := newSender(s.Allowed, s.Retries.Timeout)
	defer sender.close()
	return s.Share(ctx, Job, tenants.Partitions, func(ctx context.Context, held lease.Held) error {
		// After a rollout or its rollback, the list in force is that of the processes which remain.
		if err := s.Announce(ctx); err != nil {
			return err
		}
		w := &worker{Stage: s, held: held, sender: sender, database: make(chan struct{}, connections)}
		return w.dispatch(ctx)
	})
}

func (s Stage) awaitWebhook(ctx context.Context) error {
	news, err := scans.Listen(s.Worker)
	if err != nil {
		return err
	}
	defer news.Close()
	for {
		if found, err := webhooks.Any(ctx, s.Pool); found || err != nil {
			return err
		}
		if err := news.Await(ctx); err != nil {
			return err
		}
	}
}

// worker is the stage under one set of leases.
type worker struct {
	Stage
	held     lease.Held
	sender   sender
	database chan struct{}
}

// dispatch keeps one delivery running for each webhook that is due. A delivery counts as running until
// its end has been heard between two readings, so none is started on what was read before the last one's commit.
func (w *worker) dispatch(ctx context.Context) error {
	news, err := scans.Listen(w.Worker)
	if err != nil {
		return err
	}
	defer news.Close()
	var all conc.WaitGroup
	defer all.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	rings, ended := make(chan struct{}), make(chan string)
	all.Go(func() {
		for news.Await(ctx) == nil {
			tell(ctx, rings, struct{}{})
		}
	})
	running := map[string]context.CancelFunc{}
	for {
		turns, err := webhooks.Behind(ctx, w.Pool, w.held.Partitions)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		wanted, pause := map[string]bool{}, time.Hour
		for _, turn := range turns {
			if wanted[turn.ID] = true; turn.Wait > 0 {
				pause = min(pause, turn.Wait)
			} else if running[turn.ID] == nil {
				delivery, cancel := context.WithCancel(ctx)
				running[turn.ID] = cancel
				all.Go(func() {
					defer cancel()
					if err := w.attend(delivery, turn.ID); err != nil {
						stop(err)
					}
					tell(ctx, ended, turn.ID)
				})
			}
		}
		for id, cancel := range running {
			if !wanted[id] { // it is deleted, or done
				cancel()
			}
		}
		select {
		case id := <-ended:
			delete(running, id)
		case <-rings:
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		for more := true; more; {
			select {
			case id := <-ended:
				delete(running, id)
			default:
				more = false
			}
		}
	}
}

func tell[T any](ctx context.Context, to chan<- T, news T) {
	select {
	case to <- news:
	case <-ctx.Done():
	}
}

// attend returns only an error that concerns every webhook. A feed that cannot be read holds up its own alone.
func (w *worker) attend(ctx context.Context, id string) error {
	switch err := w.deliver(ctx, id); {
	case errors.Is(err, lease.ErrLost):
		return err
	case err != nil && ctx.Err() == nil && !errors.Is(err, webhooks.ErrUnknown):
		w.Log.Warn("a webhook will start again from its last commit", "webhook", id, "error", err)
		select {
		case <-time.After(w.Patrol()):
		case <-ctx.Done():
		}
	}
	return nil
}

// withDatabase runs do in its turn.
func (w *worker) withDatabase(ctx context.Context, do func() error) error {
	select {
	case w.database <- struct{}{}:
		defer func() { <-w.database }()
		return do()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
