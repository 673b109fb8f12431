package connector

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/sourcegraph/conc"

	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/projections/documents"
)

// haulsInFlight is how many batches are stored at once: two are compressed while another is written.
const haulsInFlight = 3

// storer stores a part's documents in batches while the next are read.
type storer struct {
	part    *part
	ctx     context.Context
	cancel  context.CancelCauseFunc
	slots   chan struct{}
	flying  conc.WaitGroup
	pending haul
}

// haul is a batch of copies on its way to the database.
type haul struct {
	documents documents.Set
	ready     documents.Compressed
	sightings []documents.Sighting
	bytes     int
}

func newStorer(ctx context.Context, p *part) *storer {
	s := &storer{part: p, slots: make(chan struct{}, haulsInFlight)}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	return s
}

// abort makes err the result of every later call.
func (s *storer) abort(err error) error {
	s.cancel(err)
	return context.Cause(s.ctx)
}

func (s *storer) add(seen documents.Sighting, c Copy) error {
	if s.pending.documents == nil {
		s.pending.documents, s.pending.ready = documents.Set{}, documents.Compressed{}
	}
	// Records that share a document count it once.
	if _, shared := s.pending.documents[seen.Document]; !shared {
		s.pending.documents[seen.Document] = c.Document
		if c.compressed != nil {
			s.pending.ready[seen.Document] = c.compressed
		}
		s.pending.bytes += seen.Size
	}
	s.pending.sightings = append(s.pending.sightings, seen)
	switch limits := s.part.Limits; {
	case s.pending.bytes >= 4*limits.Bytes:
		return s.wait() // a huge document is not held beside the next
	case s.pending.bytes >= limits.Bytes, len(s.pending.sightings) >= limits.Events:
		s.send()
	}
	return context.Cause(s.ctx)
}

func (s *storer) send() {
	h := s.pending
	if s.pending = (haul{}); len(h.sightings) == 0 {
		return
	}
	s.slots <- struct{}{}
	s.flying.Go(func() {
		defer func() { <-s.slots }()
		if err := s.store(s.ctx, h); err != nil {
			s.cancel(err)
		}
	})
}

// wait returns once all that was added is stored.
func (s *storer) wait() error {
	s.send()
	s.flying.Wait()
	return context.Cause(s.ctx)
}

func (s *storer) store(ctx context.Context, h haul) error {
	if err := s.part.keep(ctx, h.documents, h.ready); err != nil {
		return err
	}
	return s.part.sightings.Add(ctx, h.sightings)
}

// keep stores the documents that the hub lacks, in pieces that the gate has room for.
func (g *generation) keep(ctx context.Context, set documents.Set, ready documents.Compressed) error {
	missing, err := set.PackRest(ctx, g.Pool, ready)
	if err != nil || missing.Len == 0 {
		return err
	}
	if fits, err := g.Gate.Fits(ctx, g.Source, capacity.Size(missing.Bytes)); err != nil {
		return err
	} else if !fits && missing.Len > 1 {
		return g.keepHalves(ctx, set)
	}
	if err := g.write(ctx, func(tx pgx.Tx) error { return missing.Store(ctx, tx) }); errors.Is(err, documents.ErrRaced) {
		return g.keep(ctx, set, ready)
	} else if err != nil {
		return err
	}
	return g.Gate.Stored(ctx, g.Source, capacity.Size(missing.Bytes))
}

func (g *generation) keepHalves(ctx context.Context, set documents.Set) error {
	half, other := documents.Set{}, documents.Set{}
	for digest, document := range set {
		half[digest] = document
		half, other = other, half
	}
	if err := g.keep(ctx, half, nil); err != nil {
		return err
	}
	return g.keep(ctx, other, nil)
}
