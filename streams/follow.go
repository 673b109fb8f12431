package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// quiet is how long a read may be empty before the stream itself is checked. It grows to idle while nothing comes.
	idle  = 3 * time.Second
	quiet = time.Second
	// With a limit of bytes alone the client makes room for a million messages, which every collection scans.
	prefetchEvents, prefetchBytes = 4096, 2 << 20
)

// Follow calls deliver with each event after the given position, once and in
// order, until ctx ends or it fails; it never returns nil. more says whether
// the stream already held a later event.
//
// JetStream moves a consumer silently past missing events, and lets it wait for
// ever on a replaced stream. So Follow checks every event's position, and the
// stream whenever nothing arrives, and returns ErrGap or ErrEpochChanged.
// A stream that is being refilled in the same epoch is waited for.
func (b *Bus) Follow(ctx context.Context, s Stream, after Position, deliver func(e Event, more bool) error) error {
	f := follower{bus: b, stream: s, at: after, deliver: deliver}
	for {
		extent, err := f.check(ctx)
		if err != nil {
			return err
		}
		if err := f.consume(ctx, extent); err != nil {
			return err
		}
	}
}

type follower struct {
	bus     *Bus
	stream  Stream
	at      Position
	deliver func(Event, bool) error
}

// check returns the stream's extent if the next event can still come from it.
func (f *follower) check(ctx context.Context) (Extent, error) {
	extent, err := f.bus.Extent(ctx, f.stream)
	switch {
	case err != nil:
		return extent, err
	case extent.Head.Epoch != f.at.Epoch:
		return extent, f.fail(ErrEpochChanged)
	case extent.Horizon > f.at.Seq:
		return extent, f.fail(ErrGap)
	}
	return extent, nil
}

func (f *follower) fail(cause error) error {
	return fmt.Errorf("read %s after %s: %w", f.stream.Name, f.at, cause)
}

// consume reads through one JetStream consumer, and returns nil when that
// consumer is lost and another should take its place.
func (f *follower) consume(ctx context.Context, opened Extent) error {
	asking, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	consumer, err := f.bus.js.CreateConsumer(asking, f.stream.Name, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: f.at.Seq + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return f.fail(err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(prefetchEvents, prefetchBytes))
	if err != nil {
		return f.fail(err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	for delivered, wait := uint64(1), quiet; ; {
		msg, err := messages.Next(jetstream.NextMaxWait(wait))
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, nats.ErrTimeout):
			extent, err := f.check(ctx)
			if err != nil || extent.Head.Seq > f.at.Seq || !extent.created.Equal(opened.created) {
				return err
			}
			wait = min(wait+quiet/4, idle)
			continue
		case err != nil:
			return nil // the check before the next consumer names any lasting cause
		}
		meta, err := msg.Metadata()
		if err != nil {
			return f.fail(err)
		}
		if meta.Sequence.Consumer != delivered {
			return nil // a delivery was lost in transit
		}
		delivered, wait = delivered+1, quiet
		if err := f.accept(msg, meta.NumPending > 0); err != nil {
			return err
		}
	}
}

func (f *follower) accept(msg jetstream.Msg, more bool) error {
	e, err := Parse(f.stream.Name, msg.Subject(), msg.Headers(), msg.Data())
	switch {
	case err != nil:
		return f.fail(err)
	case e.Position.Epoch != f.at.Epoch:
		return f.fail(ErrEpochChanged)
	case e.Position.Seq <= f.at.Seq:
		return nil
	case e.Position.Seq > f.at.Seq+1:
		return f.fail(ErrGap)
	}
	f.at = e.Position
	return f.deliver(e, more)
}
