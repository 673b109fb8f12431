package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/sourcegraph/conc/pool"

	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Tail says which events to follow.
type Tail struct {
	// Subject may have NATS wildcards, or be a stream's bare prefix. Empty means every public stream.
	Subject string
	// From is the first position of each stream, or zero for only new events.
	From uint64
	// Follow goes on past the events that exist at the start.
	Follow bool
}

// Streams returns the streams that t reads, and its subject in full.
func (t Tail) Streams() (matching []streams.Stream, subject string, err error) {
	if t.Subject == "" {
		return topology.Public(), ">", nil
	}
	for _, s := range topology.All() {
		if pattern, err := s.Pattern(t.Subject); err == nil {
			matching, subject = append(matching, s), pattern
		}
	}
	// The internal streams are shown only to those who ask for nothing else.
	if public := slices.DeleteFunc(slices.Clone(matching), func(s streams.Stream) bool { return !s.Public }); len(public) > 0 {
		matching = public
	}
	if len(matching) == 0 {
		return nil, "", fmt.Errorf("no event has the subject %q; try vuln.facts.>, vuln.consensus.>, vuln.advisories.> or vuln.corpus.>", t.Subject)
	}
	return matching, subject, nil
}

// Tail passes events to show, one at a time and each stream's in order, until
// ctx ends, show fails or, without Follow, the heads are reached.
func (h *Hub) Tail(ctx context.Context, t Tail, show func(streams.Event) error) error {
	if _, _, err := t.Streams(); err != nil {
		return err
	}
	if h.Config.NATSURL == "" {
		// The embedded server may be new or wiped, with no hub running to fill it.
		if err := h.Open(ctx); err != nil {
			return err
		}
		if err := h.Assist(ctx, nil); err != nil {
			return err
		}
	}
	bus, err := h.Bus(ctx)
	if err != nil {
		return err
	}
	return t.run(ctx, jetStream{bus}, h.Log, show)
}

// eventSource is where a tail reads.
type eventSource interface {
	bounds(ctx context.Context, s streams.Stream) (streams.Bounds, error)
	// follow delivers each event after the position until something fails.
	follow(ctx context.Context, s streams.Stream, after streams.Position, deliver func(streams.Event) error) error
}

type jetStream struct{ *streams.Bus }

func (j jetStream) bounds(ctx context.Context, s streams.Stream) (streams.Bounds, error) {
	extent, err := j.Extent(ctx, s)
	return streams.Bounds{Stream: s.Name, Epoch: extent.Head.Epoch, Head: extent.Head.Seq, Horizon: extent.Horizon}, err
}

func (j jetStream) follow(ctx context.Context, s streams.Stream, after streams.Position, deliver func(streams.Event) error) error {
	return j.Follow(ctx, s, after, func(e streams.Event, _ bool) error { return deliver(e) })
}

const prunedWarning = "earlier events are no longer kept"

var errAtHead = errors.New("the head was reached")

func (t Tail) run(ctx context.Context, source eventSource, log hclog.Logger, show func(streams.Event) error) error {
	inputs, subject, err := t.Streams()
	if err != nil {
		return err
	}
	return t.read(ctx, source, log, inputs, subject, show)
}

func (t Tail) read(ctx context.Context, source eventSource, log hclog.Logger, inputs []streams.Stream, subject string, show func(streams.Event) error) (err error) {
	kept := make([]streams.Bounds, len(inputs))
	for i, s := range inputs {
		if kept[i], err = source.bounds(ctx, s); err != nil && (!t.Follow || !errors.Is(err, streams.ErrNoStream)) {
			return err
		}
	}

	followers := pool.New().WithContext(ctx).WithCancelOnError().WithFirstError()
	if t.Follow {
		log.Info("following", "subject", cmp.Or(t.Subject, "vuln.>"))
	} else {
		followers = followers.WithMaxGoroutines(1)
	}
	var showing sync.Mutex
	for i, s := range inputs {
		head := streams.Position{Epoch: kept[i].Epoch, Seq: kept[i].Head}
		at := head
		if t.From > 0 {
			at.Seq = min(t.From-1, head.Seq)
		}
		if at.Seq < kept[i].Horizon {
			at.Seq = kept[i].Horizon
			log.Warn(prunedWarning, "stream", s.Name, "first", at.Seq+1)
		}
		if !t.Follow && at == head {
			continue
		}
		followers.Go(func(ctx context.Context) error {
			return t.follow(ctx, source, log, s, at, func(e streams.Event) error {
				showing.Lock()
				defer showing.Unlock()
				early := e.Position.Epoch == head.Epoch && e.Position.Seq < t.From
				if ctx.Err() == nil && !early && streams.Overlap(subject, e.Subject) {
					if err := show(e); err != nil {
						return err
					}
				}
				if !t.Follow && e.Position == head {
					return errAtHead
				}
				return nil
			})
		})
	}
	return followers.Wait()
}

// follow reads a stream through restarts of its source and, with Follow, into new epochs.
func (t Tail) follow(ctx context.Context, source eventSource, log hclog.Logger, s streams.Stream, at streams.Position, show func(streams.Event) error) error {
	const gapTries = 30
	for gaps := 0; ; {
		var refused error
		err := source.follow(ctx, s, at, func(e streams.Event) error {
			at, gaps, refused = e.Position, 0, show(e)
			return refused
		})
		switch {
		case errors.Is(refused, errAtHead), ctx.Err() != nil:
			return nil //nolint:nilerr // being stopped is how a tail ends
		case refused != nil:
			return refused
		case errors.Is(err, streams.ErrEpochChanged):
			if !t.Follow {
				return fmt.Errorf("%s was not read to its head: %w", s.Name, streams.ErrEpochChanged)
			}
			if kept, err := source.bounds(ctx, s); err == nil && kept.Epoch != at.Epoch {
				log.Info("a new epoch has begun", "stream", s.Name, "epoch", kept.Epoch)
				at = streams.Position{Epoch: kept.Epoch, Seq: kept.Horizon}
				if at.Seq > 0 {
					log.Warn(prunedWarning, "stream", s.Name, "first", at.Seq+1)
				}
				continue
			}
		case errors.Is(err, streams.ErrGap) && !hubclient.Lasting(err):
			// A relay refills what JetStream has lost within moments, but not what was pruned.
			if gaps++; gaps > gapTries {
				return err
			}
		case hubclient.Lasting(err):
			return err
		case !errors.Is(err, streams.ErrNoStream):
			log.Warn("will read again", "stream", s.Name, "error", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}
