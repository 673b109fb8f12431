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
	epochKey = "epoch"
	// answerWait bounds a question about a stream. A cluster drops those that come while it
	// elects a leader, and the client would wait until the caller's deadline, however far.
	answerWait = 5 * time.Second
)

// Bus is a connection to the JetStream that holds the streams.
type Bus struct {
	// Replicas is how many servers are to keep each stream. Zero leaves a stream as it is, and gives a new one 1.
	Replicas int

	conn *nats.Conn
	js   jetstream.JetStream
}

// NewBus uses a connection that the caller keeps open, and closes.
func NewBus(conn *nats.Conn) (*Bus, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	return &Bus{conn: conn, js: js}, nil
}

// Extent is what JetStream holds of a stream.
type Extent struct {
	// Head is the position of the last event.
	Head Position
	// Horizon is the sequence before the first event.
	Horizon uint64
	// Events is how many it holds: all between those two, unless some were lost.
	Events uint64

	created  time.Time
	replicas int
}

// Covers reports whether JetStream holds every event from after the horizon up to its own head.
func (e Extent) Covers(horizon uint64) bool {
	return e.Horizon <= horizon && horizon <= e.Head.Seq && e.Events == e.Head.Seq-e.Horizon
}

// Extent returns what JetStream holds of s, or ErrNoStream.
func (b *Bus) Extent(ctx context.Context, s Stream) (Extent, error) {
	stream, err := b.stream(ctx, s)
	if err != nil {
		return Extent{}, err
	}
	info := stream.CachedInfo()
	return Extent{
		Head:   Position{Epoch: info.Config.Metadata[epochKey], Seq: info.State.LastSeq},
		Events: info.State.Msgs, Horizon: max(info.State.FirstSeq, 1) - 1, created: info.Created, replicas: info.Config.Replicas,
	}, nil
}

// Get returns the event that JetStream holds at seq, or ErrGap.
func (b *Bus) Get(ctx context.Context, s Stream, seq uint64) (Event, error) {
	stream, err := b.stream(ctx, s)
	if err != nil {
		return Event{}, err
	}
	msg, err := stream.GetMsg(ctx, seq)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		err = ErrGap
	}
	if err != nil {
		return Event{}, fmt.Errorf("read event %d of %s: %w", seq, s.Name, err)
	}
	return Parse(s.Name, msg.Subject, msg.Header, msg.Data)
}

func (b *Bus) stream(ctx context.Context, s Stream) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	stream, err := b.js.Stream(ctx, s.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = ErrNoStream
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Name, err)
	}
	return stream, nil
}

// Purge deletes the events up to seq, which must be below the head.
func (b *Bus) Purge(ctx context.Context, s Stream, seq uint64) error {
	stream, err := b.stream(ctx, s)
	if err == nil {
		err = stream.Purge(ctx, jetstream.WithPurgeSequence(seq+1))
	}
	return err
}

// Reset replaces s with an empty stream that takes only the events which follow a position, in its epoch.
func (b *Bus) Reset(ctx context.Context, s Stream, after Position) error {
	replicas, mode, err := b.storage(ctx, s)
	if err != nil {
		return err
	}
	if err := b.js.DeleteStream(ctx, s.Name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("delete %s: %w", s.Name, err)
	}
	intake := relaySubject(after.Epoch, s.Wildcard())
	config := jetstream.StreamConfig{
		Name:             s.Name,
		Metadata:         map[string]string{epochKey: after.Epoch},
		Subjects:         []string{intake},
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: intake, Destination: s.Wildcard()},
		Storage:          jetstream.FileStorage,
		Replicas:         replicas,
		PersistMode:      mode,
		// Where the server's account sets a limit, refuse the new event rather than drop an old one.
		Discard: jetstream.DiscardNew,
		// The least allowed. No event has a message id, yet a server that starts reads all in this window to find them.
		Duplicates: 100 * time.Millisecond,
	}
	if after.Seq > 0 {
		config.FirstSeq = after.Seq + 1
	}
	if s.Public {
		config.RePublish = &jetstream.RePublish{Source: s.Wildcard(), Destination: s.Wildcard()}
	}
	if _, err := b.js.CreateStream(ctx, config); err != nil {
		return fmt.Errorf("create %s: %w", s.Name, err)
	}
	return nil
}

// relaySubject is where a relay publishes. It names the epoch, so no stream
// listens to a relay that is behind the times.
func relaySubject(epoch, subject string) string { return "_relay." + epoch + "." + subject }
