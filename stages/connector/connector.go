// Package connector runs passes over a source: it stores new documents and
// appends observations, under the source's lease.
//
// Each part of a pass has two halves. While it is read, documents are stored
// and each copy is only noted. Then every record is observed at most once, so
// the result does not depend on the order of the files.
package connector

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/feeds"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Name is the role's.
const Name = "connector"

// Job names a source's lease.
func Job(source string) string { return Name + "/" + source }

// Pass describes one generation.
type Pass struct {
	Source    string
	Origin    record.Origin
	Format    formats.Format
	Connector Connector
	// Full has every part read whole, whatever its cursor.
	Full bool
	// Reconcile, if set, is how long after a part was last read whole it is read whole again.
	Reconcile time.Duration
	// Rewind puts documents in force even if they are older than those that are.
	Rewind bool
	// AcceptRemovals lifts the guard against removing much of a scope at once.
	AcceptRemovals bool
	// Progress, if set, is told how many of a part's copies have been dealt with.
	Progress func(done, total int64)
}

// Result is a finished generation.
type Result struct {
	documents.Generation
	// Unreadable lists the first of the files that held no record.
	Unreadable []Unreadable
}

// Unreadable is a file that held no record.
type Unreadable struct{ File, Reason string }

// listed bounds the failures and unreadable files that a result names.
const listed = 20

// Stage runs passes.
type Stage struct {
	pipeline.Runner
	Partitions topology.Partitions
	// Downstream names the stages whose backlog holds a bulk load back.
	Downstream []string
	// Gate stops a pass that there is no room for, as a kill would.
	Gate *capacity.Gate
}

// Run waits for the source's lease and makes one pass. A pass that could not
// read its feed is not an error: its state is Failed.
func (s Stage) Run(ctx context.Context, pass Pass) (result Result, err error) {
	if err := s.Gate.Enter(ctx); err != nil {
		return result, err
	}
	err = s.Hold(ctx, Job(pass.Source), func(ctx context.Context, held lease.Held) (err error) {
		result, err = s.run(ctx, held, pass)
		return err
	})
	return result, err
}

// generation is the Sink of one pass.
type generation struct {
	Stage
	Result
	// ctx is the pass's. It ends if the lease is lost.
	ctx  context.Context
	pass Pass
	held lease.Held
	// bulk is set once the pass has shown itself to be a large one.
	bulk bool
	pace pace
	// broken is a failure of the hub's own, which no connector may pass over.
	broken error
}

func (s Stage) run(ctx context.Context, held lease.Held, pass Pass) (Result, error) {
	g := &generation{Stage: s, ctx: ctx, pass: pass, held: held}
	if err := g.write(ctx, func(tx pgx.Tx) (err error) {
		g.Generation, err = documents.Begin(ctx, tx, pass.Source, pass.Origin)
		return err
	}); err != nil {
		return g.Result, err
	}

	err := pass.Connector.Sync(ctx, g)
	if err := cmp.Or(context.Cause(ctx), g.broken); err != nil {
		return g.Result, err
	}
	if err != nil && !errors.Is(err, ErrPartFailed) {
		g.fail(err)
	}
	if g.State = documents.Completed; len(g.Failures) > 0 {
		g.State = documents.Failed
	}
	err = g.write(ctx, func(tx pgx.Tx) error { return g.Finish(ctx, tx) })
	return g.Result, err
}

// write runs a fenced transaction that has no events.
func (g *generation) write(ctx context.Context, do func(pgx.Tx) error) error {
	return g.Commit(ctx, g.held, func(_ context.Context, tx pgx.Tx, _ *outbox.Batch) error { return do(tx) })
}

func (g *generation) fail(err error) {
	if len(g.Failures) < listed {
		g.Failures = append(g.Failures, text.Line(err.Error()))
	}
}

// Cursor implements Sink.
func (g *generation) Cursor(part string) (string, error) {
	cursor, err := feeds.LoadCursor(g.ctx, g.Pool, g.Source, text.Line(part))
	g.broken = cmp.Or(g.broken, err)
	return cursor.Value, err
}

// Follows implements Sink.
func (g *generation) Follows(families []string) error {
	err := g.write(g.ctx, func(tx pgx.Tx) error { return documents.Follow(g.ctx, tx, g.Source, families) })
	g.broken = cmp.Or(g.broken, err)
	return err
}

// Part implements Sink.
func (g *generation) Part(name string, read func(Part) error) error {
	if g.broken != nil {
		return g.broken
	}
	p := &part{generation: g, name: text.Line(name)}
	if g.broken = p.run(g.ctx, read); g.broken == nil && p.failed {
		return ErrPartFailed
	}
	return g.broken
}

// chunked passes what each visits to flush in slices of at most size.
func chunked[T any](size int, each func(visit func(T) error) error, flush func([]T) error) error {
	var chunk []T
	if err := each(func(item T) (err error) {
		if chunk = append(chunk, item); len(chunk) >= size {
			err, chunk = flush(chunk), nil
		}
		return err
	}); err != nil || len(chunk) == 0 {
		return err
	}
	return flush(chunk)
}
