package subscriber

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

const (
	// longWait is how long a read waits for events, and shortWait how long while
	// something else is pending: the copy's becoming whole, or a renewal.
	longWait, shortWait = 20 * time.Second, time.Second
	// patience bounds a request to the hub, beyond any wait that it asks for.
	patience = time.Minute
	// The pause after a failure doubles between these.
	firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second
)

// reader is one call of Run.
type reader struct {
	Subscription
	sieve   sieve
	handler Handler
	// at is the last checkpoint that the handler stored.
	at Checkpoint
	// missing is the last event that the hub was found to lack.
	missing streams.Position
	// cursor leads to the next page of a snapshot that is being loaded.
	cursor       string
	registration registration
	pause        time.Duration
}

// nextPage returns the page after the reader's checkpoint, waiting about so
// long for an event. The page's state is zero if the hub was not asked.
type nextPage func(ctx context.Context, wait time.Duration) (streams.Page, error)

// final marks an error that trying again would not mend.
type final struct{ error }

// run has one way to recover from anything: ask the hub about the checkpoint, and read on from there.
func (r *reader) run(ctx context.Context) error {
	for {
		err := r.align(ctx)
		if err == nil {
			err = r.follow(ctx)
		}
		if hubclient.Is(err, hubclient.BelowHorizon) {
			r.missing = streams.Position{Epoch: r.at.Epoch, Seq: r.at.Seq + 1}
		}
		switch end, ended := errors.AsType[final](err); {
		case ended:
			return end.error
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case r.NATS != nil && r.NATS.IsClosed():
			return nats.ErrConnectionClosed
		case hubclient.Lasting(err) && !mustReset(err), errors.Is(err, scan.ErrForeignTenant):
			return err
		case !mustReset(err), r.pause >= shortWait: // JetStream is given a moment to follow the hub into a new epoch
			r.Log.Warn("will read again", "error", err)
		}
		r.pause = min(max(2*r.pause, firstPause), longestPause)
		select {
		case <-time.After(r.pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func mustReset(err error) bool {
	return errors.Is(err, streams.ErrEpochChanged) || errors.Is(err, streams.ErrBeyondHead) ||
		hubclient.Is(err, hubclient.BelowHorizon) || hubclient.Is(err, hubclient.Reclaimed)
}

// align starts the copy again unless the hub can go on from its checkpoint. A
// copy that could not be filled again is left as it is.
func (r *reader) align(ctx context.Context) error {
	state, err := r.state(ctx)
	if err != nil {
		return err
	}
	if r.at.Epoch != "" {
		cause := r.check(state, r.at.Position)
		if cause == nil {
			return nil
		}
		r.Log.Info("the hub cannot go on from the checkpoint", "from", r.at.Position, "because", cause)
	}
	switch {
	case r.FromHead && state.Rebuilding:
		return hubclient.Problemf(http.StatusServiceUnavailable, hubclient.Rebuilding, "the hub is rebuilding")
	case r.FromHead:
		return r.reset(ctx, Checkpoint{Position: streams.Position{Epoch: state.Epoch, Seq: state.Head}, Whole: true})
	case r.sieve.tenant != "":
		return r.loadSnapshot(ctx)
	}
	start := Checkpoint{Position: streams.Position{Epoch: state.Epoch}}
	gap := r.check(state, start.Position)
	err = r.bootstrap(ctx)
	switch _, ended := errors.AsType[final](err); {
	case gap != nil && errors.Is(err, errNoCorpus):
		return final{fmt.Errorf("%w; %w", gap, err)}
	case err == nil, ended, gap != nil, ctx.Err() != nil, hubclient.Is(err, hubclient.Reclaimed):
		return err
	}
	r.Log.Debug("the stream is read from its start", "because", err)
	return r.reset(ctx, start)
}

func (r *reader) reset(ctx context.Context, to Checkpoint) error {
	if err := r.handler.Reset(ctx, to); err != nil {
		return final{err}
	}
	r.at = to
	return nil
}

// check also knows of events that are missing above the horizon, as only reading shows.
func (r *reader) check(state streams.State, at streams.Position) error {
	if r.missing.Epoch == state.Epoch && r.missing.Seq <= state.Head {
		state.Horizon = max(state.Horizon, r.missing.Seq)
	}
	return state.Check(at)
}

func (r *reader) state(ctx context.Context) (streams.State, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return r.Hub.Stream(ctx, r.Stream.Name)
}

// follow applies pages until something fails.
func (r *reader) follow(ctx context.Context) error {
	next := r.overHTTP
	if r.NATS != nil {
		feed, err := r.openJetStream(ctx)
		if err != nil {
			return err
		}
		defer feed.close()
		next = feed.next
	}
	for {
		if err := r.step(ctx, next); err != nil {
			return err
		}
		r.pause = 0
	}
}

func (r *reader) overHTTP(ctx context.Context, wait time.Duration) (streams.Page, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+patience)
	defer cancel()
	return r.Hub.Events(ctx, r.Stream.Name, r.at.Position, r.sieve.subject, wait)
}

func (r *reader) step(ctx context.Context, next nextPage) error {
	if err := r.renew(ctx); err != nil {
		return err
	}
	wait := longWait
	if !r.at.Whole || r.unregistered() {
		wait = shortWait
	}
	page, err := next(ctx, wait)
	if err != nil {
		return err
	}
	batch, err := r.sieve.sift(page.Events)
	if err != nil {
		return final{err}
	}
	batch.Checkpoint = Checkpoint{
		Position: streams.Position{Epoch: r.at.Epoch, Seq: page.Next},
		Whole:    r.at.Whole || page.Settled && page.Next == page.Head,
	}
	if batch.Checkpoint == r.at {
		return nil
	}
	return r.apply(ctx, batch)
}

// apply has the handler store a batch. Only then is its checkpoint the reader's, and so one to register.
func (r *reader) apply(ctx context.Context, batch Batch) error {
	if stored, ok := r.handler.(Generations); ok && !batch.FromCorpus {
		if err := dropUnchanged(ctx, stored, &batch); err != nil {
			return final{err}
		}
	}
	if batch.Skipped > 0 {
		r.Log.Warn("skipped events of an unknown type or version", "events", batch.Skipped)
	}
	if err := r.handler.Apply(ctx, batch); err != nil {
		return final{err}
	}
	r.at = batch.Checkpoint
	return nil
}
