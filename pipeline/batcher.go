package pipeline

import (
	"context"
	"time"

	"github.com/vulnstream/vulnstream/streams"
)

// linger is how long a batch waits for an event that is known to be on its way.
const linger = 100 * time.Millisecond

// delivery is an event as a reader passes it on.
type delivery struct {
	event streams.Event
	// wanted is false for another worker's event, or one already applied.
	wanted bool
	// more says that the stream already held a later event.
	more bool
}

// batch is the events to apply, with the last that was seen of each input.
type batch struct {
	events      []streams.Event
	last        map[string]streams.Event
	seen, bytes int
}

// collect fills the next batch while the last one is applied. A batch is on
// offer as soon as it is full or nothing more is known to be coming, so an idle
// stage answers at once and a busy one works in large batches.
//
// Only wanted events fill it, so each worker of a stage takes batches as large as
// a lone one's. Enough unwanted ones put it on offer too, so checkpoints keep moving.
func collect(ctx context.Context, limits Limits, deliveries <-chan delivery, batches chan<- batch) {
	next := batch{last: map[string]streams.Event{}}
	overdue := time.NewTimer(linger)
	overdue.Stop()
	var offer chan<- batch
	for intake := deliveries; ; {
		select {
		case d := <-intake:
			next.seen++
			next.last[d.event.Stream] = d.event
			if d.wanted {
				next.events = append(next.events, d.event)
				next.bytes += len(d.event.Data) + d.event.Weight
			}
			if len(next.events) >= limits.Events || next.bytes >= limits.Bytes {
				intake = nil
			}
			if offer = batches; intake != nil && next.seen < limits.Events && (d.more || len(deliveries) > 0) {
				offer = nil
				overdue.Reset(linger)
			}
		case <-overdue.C:
			if next.seen > 0 {
				offer = batches
			}
		case offer <- next:
			next, intake, offer = batch{events: make([]streams.Event, 0, len(next.events)), last: map[string]streams.Event{}}, deliveries, nil
		case <-ctx.Done():
			return
		}
	}
}
