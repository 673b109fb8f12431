package faults_test

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/hashicorp/go-hclog"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/projections/linksets"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/subscriber"
)

// subscriberCopy is what an outside subscriber knows from one stream's events alone.
// It refuses an event that is out of turn, or does not follow from those before it.
type subscriberCopy struct {
	name   string
	stream streams.Stream

	mu sync.Mutex
	at streams.Position
	// hashes holds each fact's revision, or each linkset's hash.
	hashes map[string]canonical.Digest
}

// subscribe follows facts and linksets, over both HTTP and JetStream, until stop is called.
func (f *fleet) subscribe() (stop func()) {
	hub := hubclient.Client{URL: "http://" + f.front.addr, Token: f.Token("read")}
	var stops []func()
	for _, stream := range []streams.Stream{subscriber.Facts, subscriber.Consensus} {
		for _, transport := range []string{"http", "jetstream"} {
			s := subscriber.Subscription{Hub: hub, Stream: stream, Name: transport, FromStart: true, Log: hclog.NewNullLogger()}
			if transport == "jetstream" {
				s.NATS = f.NATS.Connect()
			}
			c := &subscriberCopy{name: "the subscriber to " + stream.Name + " over " + transport, stream: stream}
			f.copies = append(f.copies, c)
			stops = append(stops, Go(f.t, func(ctx context.Context) error {
				return fmt.Errorf("%s: %w", c.name, s.Run(ctx, subscriber.Checkpoint{}, c))
			}))
		}
	}
	f.await("the subscribers are registered", func() bool { return Value[int](f.t, f.DB, `SELECT count(*) FROM consumers`) == len(f.copies) })
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

func (c *subscriberCopy) Reset(_ context.Context, to subscriber.Checkpoint) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hashes != nil {
		return fmt.Errorf("it was made to start again, from %s after %s", to.Position, c.at)
	}
	c.at, c.hashes = to.Position, map[string]canonical.Digest{}
	return nil
}

func (c *subscriberCopy) Apply(_ context.Context, batch subscriber.Batch) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range batch.Events {
		if c.at.Seq++; e.Position != c.at {
			return fmt.Errorf("got %s in place of %s", e.Position, c.at)
		}
		key, before, after := change(e)
		if c.hashes[key] != before || after == before {
			return fmt.Errorf("event %s does not follow from those before it: %s", e.Position, e.Data)
		}
		if c.hashes[key] = after; after.IsZero() {
			delete(c.hashes, key)
		}
	}
	if batch.Checkpoint.Position != c.at {
		return fmt.Errorf("the checkpoint is %s after event %s", batch.Checkpoint.Position, c.at)
	}
	return nil
}

// change returns what an event is about, with the hashes that it claims. Zero is absence.
func change(e subscriber.Event) (key string, before, after canonical.Digest) {
	if c := e.Consensus; c != nil {
		if c.Before != nil {
			before = c.Before.Hash
		}
		if c.After != nil {
			after = c.After.Hash
		}
		return c.IssueKey, before, after
	}
	f := e.Fact
	if e.Type == event.FactTombstoned {
		return f.ID.String(), f.Revision, after
	}
	if f.Previous != nil {
		before = f.Previous.Revision(f.ID)
	}
	return f.ID.String(), before, f.Value.Revision(f.ID)
}

func (c *subscriberCopy) position() streams.Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.at
}

// checkCopies waits for the subscribers, and compares what they hold with the hub's tables.
func (f *fleet) checkCopies() {
	f.t.Helper()
	live, summaries := map[string]canonical.Digest{}, map[string]canonical.Digest{}
	Must(f.t, facts.EachByID(f.t.Context(), f.DB, func(row facts.Row) error {
		live[row.ID.String()] = row.Revision(row.ID)
		return nil
	}))
	Must(f.t, linksets.Each(f.t.Context(), f.DB, func(row linksets.Row) error {
		summaries[row.Key()] = row.Hash
		return nil
	}))

	stored := map[streams.Stream]map[string]canonical.Digest{subscriber.Facts: live, subscriber.Consensus: summaries}
	for _, c := range f.copies {
		f.await(c.name+" is at the head", func() bool { return c.position() == f.head(c.stream) })
		c.mu.Lock()
		if want := stored[c.stream]; len(want) == 0 || !maps.Equal(c.hashes, want) {
			f.t.Errorf("%s holds %d rows, which are not the hub's %d", c.name, len(c.hashes), len(want))
		}
		c.mu.Unlock()
	}
}
