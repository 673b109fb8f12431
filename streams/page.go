package streams

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Envelope is an event with its headers, as one JSON object.
type Envelope struct {
	Stream string `json:"stream"`
	Position
	Time    time.Time      `json:"time"`
	Subject string         `json:"subject"`
	Type    string         `json:"type"`
	Version int            `json:"version"`
	Data    jsontext.Value `json:"data"`
}

// Envelope returns what subscribers see of the event.
func (e Event) Envelope() Envelope {
	return Envelope{Stream: e.Stream, Position: e.Position, Time: e.Time.UTC(), Subject: e.Subject, Type: e.Type, Version: e.Version, Data: e.Data}
}

// Bounds are the positions that a stream can be read from.
type Bounds struct {
	Stream  string `json:"stream"`
	Epoch   string `json:"epoch"`
	Head    uint64 `json:"head" doc:"The sequence of the last event."`
	Horizon uint64 `json:"horizon" doc:"The events up to this sequence are no longer kept."`
}

// Check returns an error that says what to do, unless reading can go on from
// the position. The zero position is the start of the current epoch.
func (b Bounds) Check(at Position) error {
	switch {
	case at.Epoch == "" && at.Seq > 0:
		return fmt.Errorf("%w: give the epoch that came with sequence %d", ErrNoEpoch, at.Seq)
	case at.Epoch != "" && at.Epoch != b.Epoch:
		return fmt.Errorf("%w, %s: drop what you derived from %s, and read from 0", ErrEpochChanged, b.Epoch, b.Stream)
	case at.Seq > b.Head:
		return fmt.Errorf("%w, %d, as after a restore from a backup: drop what you derived from %s, and read from 0", ErrBeyondHead, b.Head, b.Stream)
	case at.Seq < b.Horizon:
		return fmt.Errorf("%w: load the present state anew, and read %s from %d or later", ErrGap, b.Stream, b.Horizon)
	}
	return nil
}

// State is a stream at one moment.
type State struct {
	Bounds
	Rebuilding bool   `json:"rebuilding"`
	Backlog    uint64 `json:"backlog,omitzero" doc:"Events that the hub's stages have yet to apply, of which more events may come."`
	Settled    bool   `json:"settled" doc:"The hub is ready, is not rebuilding and has no work in flight, so the events up to the head add up to a whole copy."`
}

// Page is a run of events, with the state of their stream at the same moment.
type Page struct {
	State
	Next   uint64     `json:"next" doc:"The sequence to ask after next. The page has every wanted event up to it."`
	Events []Envelope `json:"events"`
}

// Snapshot is a page of a stream's present state, as the events that would make it from nothing. They have
// no sequence. All its pages, and then the stream's events after From, add up to that state.
type Snapshot struct {
	State
	From       Position   `json:"from" doc:"The position to read after, once the last page is stored. It is the same on every page."`
	Events     []Envelope `json:"events"`
	NextCursor string     `json:"nextCursor,omitempty" doc:"Absent on the last page."`
}

// Consumer is a subscriber's registered position.
type Consumer struct {
	Stream string `json:"stream"`
	Name   string `json:"name"`
	Holder string `json:"holder" doc:"The name of the token that registered it."`
	Position
	Outdated   bool      `json:"outdated" doc:"The position is of an ended epoch or beyond the head, so all of the stream counts as lag."`
	LagEvents  uint64    `json:"lagEvents"`
	LagSeconds float64   `json:"lagSeconds"`
	Renewed    time.Time `json:"renewedAt"`
	Expires    time.Time `json:"expiresAt"`
}
