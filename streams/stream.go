// Package streams carries numbered events over NATS JetStream. An event's
// JetStream sequence is its position in the outbox that it came from, so a
// stream can always be checked against, and refilled from, that outbox.
package streams

import (
	"errors"
	"fmt"
)

// Stream is a gapless sequence of events.
type Stream struct {
	// Name is the JetStream stream's name, and the outbox's.
	Name string
	// Subject is the prefix of its events' subjects, without the final dot.
	Subject string
	// Public streams also pass each event to plain NATS subscribers.
	Public bool
	// Local streams are never relayed. They are read from their outbox, and take larger events.
	Local bool
}

// Wildcard matches the subject of every event in the stream.
func (s Stream) Wildcard() string { return s.Subject + ".>" }

// Position is a place in a stream. Events are numbered from 1 within an epoch,
// and numbers of different epochs cannot be compared.
type Position struct {
	Epoch string `json:"epoch"`
	Seq   uint64 `json:"seq"`
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.Epoch, p.Seq) }

var (
	// ErrNoStream means that JetStream lacks the stream. Its relay will create it.
	ErrNoStream = errors.New("the stream does not exist in JetStream")
	// ErrEpochChanged means that a position belongs to an epoch that has ended.
	ErrEpochChanged = errors.New("the stream has started a new epoch")
	// ErrGap means that the stream no longer holds the next event.
	ErrGap = errors.New("the next event is below the stream's retention horizon, or was deleted")
	// ErrBeyondHead means that a position names an event that the stream has never had, or no longer owns.
	ErrBeyondHead = errors.New("the position is beyond the stream's head")
	// ErrNoEpoch means that a sequence came without its epoch, so it may be any epoch's.
	ErrNoEpoch = errors.New("a sequence means nothing without its epoch")
)
