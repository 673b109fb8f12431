package streams

import (
	"context"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Publish appends consecutive events of one stream, each at its own position or
// not at all. After an error any prefix of them may be stored.
//
// Event N is stored only directly after event N−1, so the acknowledgement of the
// last one vouches for all, and no other is asked for.
func (b *Bus) Publish(ctx context.Context, events []Event) error {
	var header attributes
	msg := &nats.Msg{} // the connection has copied it when it returns
	for i := range events {
		e := &events[i]
		header.fill(e)
		msg.Subject, msg.Header, msg.Data = relaySubject(e.Position.Epoch, e.Subject), header.Header, e.Data
		header.set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(e.Position.Seq-1, 10))

		var err error
		if i < len(events)-1 {
			err = b.conn.PublishMsg(msg)
		} else {
			_, err = b.js.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
		}
		if err != nil {
			return fmt.Errorf("publish %s to %s: %w", e.Position, e.Stream, err)
		}
	}
	return nil
}

// Connected reports whether the bus has a server just now.
func (b *Bus) Connected() bool { return b.conn.IsConnected() }

// Wake tells the stream's relay that its outbox has grown. It is only a hint:
// the relay also polls.
func (b *Bus) Wake(stream string) { _ = b.conn.Publish(wakeSubject(stream), nil) }

// Wakes returns a channel that is ready after any Wake of the stream, and a
// function that ends the subscription.
func (b *Bus) Wakes(stream string) (<-chan struct{}, func(), error) {
	wakes := make(chan struct{}, 1)
	sub, err := b.conn.Subscribe(wakeSubject(stream), func(*nats.Msg) {
		select {
		case wakes <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return nil, nil, err
	}
	return wakes, func() { _ = sub.Unsubscribe() }, nil
}

func wakeSubject(stream string) string { return "_wake." + stream }
