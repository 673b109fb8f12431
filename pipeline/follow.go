package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/streams"
)

// deliverFunc takes an event, and is told whether the stream already holds a later one.
type deliverFunc = func(e streams.Event, more bool) error

// calm is how long a stream must bring less than a batch before its stage goes back to JetStream.
const calm = time.Second

var errFlood = errors.New("a whole batch was waiting")

// follow delivers each event of an input after a position, once and in order, until ctx ends or it fails.
//
// Events come from JetStream. While they come in floods and the stream is this database's, they
// are read from its outbox instead: a thousand at a time, at a fifth of the bytes. That also lets
// JetStream reuse its buffers, each of which it keeps for ten seconds if anyone reads it while it is written.
func (c *consumer) follow(ctx context.Context, s streams.Stream, at streams.Position, deliver deliverFunc) error {
	if c.stage.HeadsOnly {
		return c.followHead(ctx, s, at, deliver)
	}
	own, err := outbox.Declared(ctx, c.Pool, s.Name)
	for err == nil {
		var run tally
		var last streams.Event
		err = c.Bus.Follow(ctx, s, at, func(e streams.Event, more bool) error {
			if err := deliver(e, more); err != nil {
				return err
			}
			if last = e; !more {
				run = tally{}
			} else if run.add(&e); own && run.fills(c.Limits) {
				return errFlood
			}
			return nil
		})
		if errors.Is(err, errFlood) {
			at, err = c.followOutbox(ctx, s, last, deliver)
		}
	}
	return err
}

// tally counts events as a batch would.
type tally Limits

func (t *tally) add(e *streams.Event) { t.Events, t.Bytes = t.Events+1, t.Bytes+len(e.Data)+e.Weight }

func (t *tally) fills(l Limits) bool { return t.Events >= l.Events || t.Bytes >= l.Bytes }

// followOutbox delivers from the outbox until the flood is over, and returns how far it came.
// It leaves a gap for JetStream's reader to name.
func (c *consumer) followOutbox(ctx context.Context, s streams.Stream, last streams.Event, deliver deliverFunc) (streams.Position, error) {
	at, committed := last.Position, last.Time
	wakes, unsubscribe, err := c.Bus.Wakes(s.Name)
	if err != nil {
		return at, err
	}
	defer unsubscribe()
	var recent tally
	for flooded := time.Now(); ; {
		head, err := outbox.Last(ctx, c.Pool, s.Name)
		if err != nil {
			return at, err
		}
		events, err := outbox.Read(ctx, c.Pool, s.Name, at.Seq)
		if err != nil {
			return at, err
		}
		// As for the relay, these continue what was delivered only if no restore has undone that.
		if err := outbox.Vouch(ctx, c.Pool, s.Name, at, committed); err != nil {
			return at, err
		}
		for i := range events {
			if events[i].Position != (streams.Position{Epoch: at.Epoch, Seq: at.Seq + 1}) {
				return at, nil
			}
			if err := deliver(events[i], events[i].Position.Seq < head.Position.Seq); err != nil {
				return at, err
			}
			at, committed = events[i].Position, events[i].Time
			recent.add(&events[i])
		}
		if recent.fills(c.Limits) {
			recent, flooded = tally{}, time.Now()
		}
		if len(events) > 0 && at.Seq < head.Position.Seq {
			continue
		}
		select {
		case <-wakes:
		case <-time.After(calm - time.Since(flooded)):
			return at, nil
		case <-ctx.Done():
			return at, context.Cause(ctx)
		}
	}
}

// followHead delivers only the position of the last event, whenever that moves.
func (c *consumer) followHead(ctx context.Context, s streams.Stream, after streams.Position, deliver deliverFunc) error {
	wakes, unsubscribe, err := c.Bus.Wakes(s.Name)
	if err != nil {
		return err
	}
	defer unsubscribe()
	for {
		switch last, err := outbox.Last(ctx, c.Pool, s.Name); {
		case err != nil:
			return err
		case last.Position.Epoch != after.Epoch:
			return fmt.Errorf("read %s after %s: %w", s.Name, after, streams.ErrEpochChanged)
		case last.Position.Seq > after.Seq:
			if err := deliver(last, false); err != nil {
				return err
			}
			after = last.Position
		}
		select {
		case <-wakes:
		case <-time.After(c.Patrol()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
