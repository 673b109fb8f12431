package api

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/streams"
)

const (
	// glance is the pause between two readings of the heads.
	glance = 50 * time.Millisecond
	// glanceTimeout bounds a reading.
	glanceTimeout = time.Second
)

// headWatch lets any number of requests wait on any of a database's streams at the cost of one query a
// glance, and of none while nobody waits. It asks the database, since catch-up must work without NATS.
type headWatch struct {
	db postgres.DB
	mu sync.Mutex
	// waiters has the bounds that each last saw. It is nil unless poll is running.
	waiters map[chan<- struct{}]streams.Bounds
}

// await returns when the stream's head has moved or cannot be read, or ctx
// ends. Reading the stream again tells which.
func (w *headWatch) await(ctx context.Context, from streams.Bounds) {
	moved := make(chan struct{}, 1)
	w.mu.Lock()
	if w.waiters == nil {
		w.waiters = map[chan<- struct{}]streams.Bounds{}
		go w.poll(context.WithoutCancel(ctx)) // others share it, so this request's end must not spoil it
	}
	w.waiters[moved] = from
	w.mu.Unlock()
	select {
	case <-moved:
	case <-ctx.Done():
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.waiters, moved)
}

// poll runs until nobody waits.
func (w *headWatch) poll(ctx context.Context) {
	for {
		time.Sleep(glance)
		w.mu.Lock()
		waiters := maps.Clone(w.waiters) // a later one may have seen a later head than this reading will
		if len(waiters) == 0 {
			w.waiters = nil
			w.mu.Unlock()
			return
		}
		w.mu.Unlock()
		w.wake(ctx, waiters)
	}
}

func (w *headWatch) wake(ctx context.Context, waiters map[chan<- struct{}]streams.Bounds) {
	names := map[string]bool{}
	for _, from := range waiters {
		names[from.Stream] = true
	}
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	heads, err := outbox.Heads(ctx, w.db, slices.Collect(maps.Keys(names)))
	for moved, from := range waiters {
		if err != nil || heads[from.Stream] != (streams.Position{Epoch: from.Epoch, Seq: from.Head}) {
			select {
			case moved <- struct{}{}:
			default:
			}
		}
	}
}
