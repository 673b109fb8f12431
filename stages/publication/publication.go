// Package publication writes the corpus from one snapshot, once a completed
// generation has drained through every stage.
//
// A publication takes two commits. The first has the catalogue's entry and the
// event. Only under the second does the folder follow, so that a publication
// which is interrupted has neither made a handle nor removed a file.
package publication

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/catalogue"
	"github.com/vulnstream/vulnstream/projections/corpus"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/manifest"
	"github.com/vulnstream/vulnstream/schema/signing"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Name is the stage's and its role's.
const Name = "publication"

const (
	lookEvery = 250 * time.Millisecond
	// rest is the least time between publications that nobody asked for, whatever their cause.
	rest = time.Second
)

// ErrNothing is the answer to a request on a hub that is not ready.
var ErrNothing = errors.New("there is nothing to publish: no ingest has completed")

// Handler is the stage's logic.
type Handler struct {
	Pool       *pgxpool.Pool
	Partitions topology.Partitions
	Folder     corpus.Folder
	// Key is called whenever the key is needed, so a new one needs no restart.
	Key func() (signing.PrivateKey, error)
	// Budget is the bytes within which the corpus before the newest is kept too.
	Budget int64
	// Interval is the least time between publications that nobody asked for.
	// Zero publishes only on request, and to mend the newest corpus.
	Interval time.Duration
}

// Stage describes the stage to the runner.
func (h Handler) Stage() pipeline.Stage {
	return pipeline.Stage{Name: Name, Inputs: []streams.Stream{topology.Consensus}, Partitions: 1, Handler: &lookout{Handler: h}, Every: lookEvery, HeadsOnly: true}
}

// Prepare implements pipeline.Handler. Events only wake it: whether a corpus is
// due is read from the database, so that a replay publishes nothing.
func (h Handler) Prepare(ctx context.Context, _ []streams.Event) (pipeline.Apply, error) {
	requests, err := catalogue.Requests(ctx, h.Pool)
	if err != nil {
		return nil, err
	}
	kept, err := catalogue.Kept(ctx, h.Pool)
	if err != nil {
		return nil, err
	}
	var last catalogue.Entry
	var fault string
	if len(kept) > 0 {
		if last = kept[0]; !last.Installed && h.hasFiles(last) {
			return h.install(kept)
		}
		if len(requests) == 0 && last.Age < rest {
			return nil, nil
		}
		if fault, err = h.fault(ctx, last); err != nil {
			return nil, err
		}
	}
	urgent := len(requests) > 0 || fault != ""
	if !urgent {
		if due, err := h.due(ctx, last); err != nil || !due {
			return nil, err
		}
	}

	next, err := h.snapshot(ctx, last, urgent)
	if err != nil || next.Manifest.IsZero() {
		return nil, err
	}
	if fault != "" {
		hclog.FromContext(ctx).Info("the corpus is published again", "because", fault)
	}
	spared := h.spare(next, kept)
	return func(ctx context.Context, tx pgx.Tx, out *outbox.Batch) error {
		// A new epoch has ended the last event's positions, and perhaps the event too.
		if next.Manifest != last.Manifest || !sameEpochs(next.Positions, last.Positions) {
			out.Append(topology.Corpus, topology.CorpusCompleted(next.Corpus))
		}
		if err := catalogue.Put(ctx, tx, next, spared); err != nil {
			return err
		}
		return catalogue.Serve(ctx, tx, requests)
	}, nil
}

// due reports whether it is time for a corpus that nobody asked for. One with no
// facts, as when KEV is a new hub's first feed to finish, lasts only until there are some.
func (h Handler) due(ctx context.Context, last catalogue.Entry) (bool, error) {
	switch {
	case h.Interval == 0:
		return false, nil
	case last.Manifest.IsZero() || last.Age >= h.Interval:
		return true, nil
	case last.Facts > 0:
		return false, nil
	}
	head, err := outbox.Head(ctx, h.Pool, topology.Facts.Name)
	return !slices.Contains(last.Positions, event.Position{Stream: topology.Facts.Name, Epoch: head.Epoch, Seq: head.Seq}), err
}

func (h Handler) hasFiles(e catalogue.Entry) bool {
	_, err := h.Folder.Size(e.Manifest)
	return err == nil
}

// fault says why the newest corpus is of no use as it is, or nothing.
func (h Handler) fault(ctx context.Context, last catalogue.Entry) (string, error) {
	key, err := h.Key()
	if err != nil {
		return "", err
	}
	now, err := positions(ctx, h.Pool)
	if err != nil {
		return "", err
	}
	switch current, unsigned := h.Folder.Current(key.Public()); {
	case !h.hasFiles(last):
		return "its files are lost", nil
	case errors.Is(unsigned, signing.ErrUntrusted):
		return "the signing key has changed", nil
	case current.Sequence != last.Sequence:
		return "the folder and the database disagree", nil
	case !sameEpochs(now, last.Positions):
		return "a stream has a new epoch", nil
	}
	return "", nil
}

// snapshot writes and signs the corpus, or returns the zero entry if the hub is
// in no state for one. Unless it is urgent it waits out a pass that has made changes.
func (h Handler) snapshot(ctx context.Context, last catalogue.Entry, urgent bool) (next catalogue.Entry, err error) {
	var key signing.PrivateKey
	next.Signed = time.Now().UTC().Truncate(time.Millisecond)
	err = query.Read(ctx, h.Pool, func(s query.Snapshot) (err error) {
		if err := s.Drained(ctx); err != nil {
			return err
		}
		if next.Positions, err = positions(ctx, s); err != nil {
			return err
		}
		if !urgent && !slices.Equal(next.Positions, last.Positions) {
			if settled, err := documents.Settled(ctx, s); err != nil || !settled {
				return err
			}
		}
		if key, err = h.Key(); err != nil {
			return err
		}
		next.Manifest, next.Facts, err = h.write(ctx, s)
		return err
	})
	if errors.Is(err, query.ErrRebuilding) || errors.Is(err, query.ErrBacklog) {
		return catalogue.Entry{}, nil
	}
	if err != nil || next.Manifest.IsZero() {
		return catalogue.Entry{}, err
	}

	if next.Published = last.Published; next.Manifest != last.Manifest {
		next.Published = next.Signed
	}
	// The folder, if it has an envelope, remembers what a restored database has forgotten.
	installed, _ := h.Folder.Current()
	next.Sequence = manifest.NextSequence(max(last.Sequence, installed.Sequence), next.Signed)
	next.Envelope, err = manifest.Attestation{
		Manifest: next.Manifest, Signed: next.Signed, Sequence: next.Sequence, Positions: next.Positions, Partitions: int(h.Partitions),
	}.Sign(key)
	return next, err
}

// spare returns the corpus to keep beside next, if there is one that is whole and fits.
func (h Handler) spare(next catalogue.Entry, kept []catalogue.Entry) canonical.Digest {
	if i := slices.IndexFunc(kept, func(e catalogue.Entry) bool { return e.Manifest != next.Manifest }); i >= 0 {
		if size, err := h.Folder.Size(next.Manifest, kept[i].Manifest); err == nil && size <= h.Budget {
			return kept[i].Manifest
		}
	}
	return canonical.Digest{}
}

// install has the folder follow the catalogue. It does so under the fence, so that no successor is writing there.
func (h Handler) install(kept []catalogue.Entry) (pipeline.Apply, error) {
	key, err := h.Key()
	return func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) error {
		manifests := make([]canonical.Digest, len(kept))
		for i, e := range kept {
			manifests[i] = e.Manifest
		}
		// A database that was restored to this moment must not take the folder back.
		if current, _ := h.Folder.Current(); current.Sequence <= kept[0].Sequence {
			if err := h.Folder.SetCurrent(kept[0].Envelope, key.Public()); err != nil {
				return err
			}
			if err := h.Folder.KeepOnly(manifests...); err != nil {
				return err
			}
		}
		return catalogue.MarkInstalled(ctx, tx)
	}, err
}

// positions returns the heads of the streams that lead to a corpus.
func positions(ctx context.Context, db postgres.DB) ([]event.Position, error) {
	var all []event.Position
	for _, s := range []streams.Stream{topology.Raw, topology.Facts, topology.Advisories, topology.Consensus} {
		head, err := outbox.Head(ctx, db, s.Name)
		if err != nil {
			return nil, err
		}
		all = append(all, event.Position{Stream: s.Name, Epoch: head.Epoch, Seq: head.Seq})
	}
	return all, nil
}

func sameEpochs(a, b []event.Position) bool {
	return slices.EqualFunc(a, b, func(a, b event.Position) bool { return a.Epoch == b.Epoch })
}
