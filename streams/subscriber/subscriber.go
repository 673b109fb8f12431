// Package subscriber keeps a copy of what a hub knows in step with one of its
// streams, or with a tenant's feed. A Handler gets each event once and in order, in
// batches that it stores together with a Checkpoint:
//
//	s := subscriber.Subscription{Hub: hubclient.Client{URL: "http://127.0.0.1:8420"}, Stream: subscriber.Consensus}
//	err := s.Run(ctx, storedCheckpoint, handler)
package subscriber

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats.go"

	"github.com/vulnstream/vulnstream/schema/signing"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// The public streams.
var (
	Facts      = topology.Facts
	Consensus  = topology.Consensus
	Advisories = topology.Advisories
	Corpus     = topology.Corpus
)

// Subscription says what to read, and from where. Hub and Stream are required.
type Subscription struct {
	// Hub has the last word on the stream's epoch, head and horizon.
	Hub    hubclient.Client
	Stream streams.Stream
	Filter Filter
	// NATS, if set, carries the events through JetStream, which spares the hub's
	// database. Connect with nats.MaxReconnects(-1), and as a user who may read streams.
	NATS *nats.Conn
	// Name, if set, registers each stored checkpoint under that name, which
	// needs Hub.Token. The registration outlasts Run; Hub.Release ends it.
	Name string
	// Trust, if set, are the keys of which one must have signed a corpus that the copy starts from.
	Trust []signing.PublicKey
	// FromStart keeps the copy from starting from a corpus, for a handler that wants every past event.
	FromStart bool
	// FromHead suits a handler that keeps no copy, and needs only to hear of changes. Its
	// Reset gets the stream's head, once the hub is not rebuilding, and must ask the hub anew about all that it cares for.
	FromHead bool
	// Log is told of the failures that Run rides out. It is hclog.Default unless set.
	Log hclog.Logger
}

// Checkpoint says how far a copy has come. The zero value is no copy at all.
// It holds only for the filter that it was reached with.
type Checkpoint struct {
	streams.Position
	// Whole is set once the copy has caught up with a hub that was ready, not
	// rebuilding and had no work in flight. It stays set until a reset. Without
	// it, that something is missing from the copy means nothing.
	Whole bool `json:"whole"`
}

// Batch is the events that lead from the last checkpoint to the next. It may
// have none, when all were filtered out or only Whole has changed.
type Batch struct {
	Events []Event
	// Skipped counts the events of a type or version that this package does not know.
	Skipped int
	// Unchanged counts the scans that were left out for a handler that has Generations.
	Unchanged int
	// FromCorpus is set if the events stand for rows of a corpus, or of a feed's snapshot. They
	// have no sequence, and the checkpoint is zero until the last such batch.
	FromCorpus bool
	Checkpoint Checkpoint
}

// Handler owns the copy. Each method must store its effects and the checkpoint
// together or not at all. Calls come one at a time, and an error ends Run.
type Handler interface {
	// Reset empties the copy. It is called first if there is no checkpoint, and
	// whenever the hub cannot go on from it. The copy is then filled from the
	// hub's corpus or the feed's snapshot, in which case to is zero, or from the start of the stream.
	Reset(ctx context.Context, to Checkpoint) error
	// Apply adds a batch to the copy.
	Apply(ctx context.Context, batch Batch) error
}

// Run reads the stream from the checkpoint until ctx ends, riding out restarts
// of the hub and of NATS. It never returns nil. It ends early on an error of
// the handler, on a refusal such as a bad token, on a corpus or a tenant's event that fails its checks,
// and with streams.ErrGap if the hub has neither the events that the copy needs nor a corpus in their place.
func (s Subscription) Run(ctx context.Context, from Checkpoint, h Handler) error {
	if base, err := url.Parse(s.Hub.URL); err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" || s.Stream.Name == "" {
		return errors.New("a subscription needs a stream, and a hub whose URL is like http://127.0.0.1:8420")
	}
	if from.Epoch == "" && from != (Checkpoint{}) {
		return fmt.Errorf("resume %s: %w", s.Stream.Name, streams.ErrNoEpoch)
	}
	sieve, err := s.Filter.compile(s.Stream)
	if err != nil {
		return err
	}
	switch {
	case sieve.tenant != "" && s.NATS != nil:
		return errors.New("a tenant's feed is not on NATS: leave NATS unset, and it is read over HTTP")
	case sieve.tenant != "" && s.FromStart:
		return errors.New("a tenant's past events need not add up to its scans: in place of FromStart, give a checkpoint at the feed's horizon")
	}
	if s.Log == nil {
		s.Log = hclog.Default()
	}
	s.Log = s.Log.With("stream", s.Stream.Name)
	return (&reader{Subscription: s, sieve: sieve, handler: h, at: from}).run(ctx)
}
