package connector

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/feeds"
	"github.com/vulnstream/vulnstream/schema/mirror"
	"github.com/vulnstream/vulnstream/schema/record"
)

// Seeded is one source of a seed that has been checked.
type Seeded struct {
	mirror.Source
	// EachBatch visits its records in order, and EachLoaded does so with their documents.
	EachBatch  func(visit func(mirror.Batch) error) error
	EachLoaded func(visit func(mirror.Batch, documents.Set) error) error
}

// Omissions returns how many records earlier seeds gave that this one drops without a
// word, and whether that is too many to remove unless an operator accepts it.
func (s Stage) Omissions(ctx context.Context, seed Seeded) (loss documents.Loss, tooMany bool, err error) {
	if seed.Extent != mirror.Whole {
		return loss, false, nil
	}
	if loss.Held, err = documents.CountSeeded(ctx, s.Pool, seed.Name); err != nil || loss.Held == 0 {
		return loss, false, err
	}
	err = s.eachOmitted(ctx, seed, func(removals mirror.Batch) error {
		loss.Absent += len(removals)
		return nil
	})
	return loss, massive(loss), err
}

// eachOmitted visits a removal for each record that seeds hold and this one does not mention.
func (s Stage) eachOmitted(ctx context.Context, seed Seeded, visit func(mirror.Batch) error) error {
	var after string
	besides := func(listed []string) error {
		for {
			ids, err := documents.SeededBesides(ctx, s.Pool, seed.Name, after, listed, s.Limits.Events)
			if err != nil || len(ids) == 0 {
				return err
			}
			removals := make(mirror.Batch, len(ids))
			for i, id := range ids {
				removals[i].ID, after = id, id
			}
			if err := visit(removals); err != nil {
				return err
			}
		}
	}
	if err := seed.EachBatch(func(batch mirror.Batch) error {
		err := besides(batch.IDs())
		after = batch[len(batch)-1].ID
		return err
	}); err != nil {
		return err
	}
	return besides(nil)
}

// Mirror makes one generation of a seed's source, under its lease. Doing so again
// observes only what is missing. omits says that Omissions found some.
func (s Stage) Mirror(ctx context.Context, seed Seeded, omits bool) (done documents.Generation, err error) {
	err = s.Hold(ctx, Job(seed.Name), func(ctx context.Context, held lease.Held) error {
		g := &generation{Stage: s, ctx: ctx, held: held}
		err := g.mirror(ctx, seed, omits)
		done = g.Generation
		return err
	})
	return done, err
}

func (g *generation) mirror(ctx context.Context, seed Seeded, omits bool) error {
	own, err := documents.OwnOf(ctx, g.Pool, seed.Name)
	if err != nil {
		return err
	}
	if seed.Extent == mirror.Withheld {
		return g.write(ctx, func(tx pgx.Tx) error { return documents.AdoptScopes(ctx, tx, seed.Source, false, own.Feed) })
	}
	if err := g.write(ctx, func(tx pgx.Tx) (err error) {
		if g.Generation, err = documents.Begin(ctx, tx, seed.Name, record.Seed); err != nil {
			return err
		}
		if omits { // the cursors vouch for records that are about to go
			if err := feeds.ReplaceCursors(ctx, tx, seed.Name, nil); err != nil {
				return err
			}
		}
		return documents.AdoptScopes(ctx, tx, seed.Source, own == documents.Own{}, own.Feed && !omits)
	}); err != nil {
		return err
	}

	if err := seed.EachLoaded(func(batch mirror.Batch, set documents.Set) error {
		count := func(grown *growth, r mirror.Record) {
			for _, revision := range r.Revisions {
				grown.add(revision.Document, len(set[revision.Document]))
			}
		}
		for records := range slices.Chunk(batch, g.Limits.Events) {
			if err := admitted(ctx, g.Gate, records, count, func(records []mirror.Record) error { return g.adopt(ctx, records, set) }); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return err
	}
	if omits {
		if err := g.eachOmitted(ctx, seed, func(removals mirror.Batch) error { return g.adopt(ctx, removals, nil) }); err != nil {
			return err
		}
	}

	if g.State = documents.Completed; !seed.Completed {
		g.State, g.Failures = documents.Failed, []string{"the hub that made the seed had completed no pass"}
	}
	return g.write(ctx, func(tx pgx.Tx) error {
		if !own.Feed {
			if err := feeds.ReplaceCursors(ctx, tx, seed.Name, seed.Cursors); err != nil {
				return err
			}
		}
		return g.Finish(ctx, tx)
	})
}

// adoption is what there is to write about some of a seed's records.
type adoption struct {
	// entries have no row if their record is new.
	entries []documents.Entry
	// unknown are the ids of new records, and forgotten those whose feed entries no longer tell what is held.
	unknown, forgotten []string
	// listed are the records whose feed entries are taken.
	listed mirror.Batch
}

func (g *generation) adopt(ctx context.Context, records mirror.Batch, set documents.Set) error {
	a, err := g.weigh(ctx, records)
	if err != nil || len(a.entries)+len(a.listed) == 0 {
		return err
	}
	needed := documents.Set{}
	for i, e := range a.entries {
		if !e.Document.IsZero() {
			needed[e.Document], a.entries[i].Size = set[e.Document], len(set[e.Document])
		}
	}
	if err := g.keep(ctx, needed, nil); err != nil {
		return err
	}
	if g.bulk {
		if err := g.yield(ctx); err != nil {
			return err
		}
	}
	g.bulk = g.Records.New+g.Records.Changed+g.Records.Removed >= urgentRecords
	return g.Commit(ctx, g.held, func(ctx context.Context, tx pgx.Tx, out *outbox.Batch) error {
		added, err := documents.Add(ctx, tx, g.Source, a.unknown)
		if err != nil {
			return err
		}
		for i, e := range a.entries {
			if e.Record.Row == 0 {
				a.entries[i].Record.Row = added[e.Record.ID]
			}
		}
		if err := feeds.Forget(ctx, tx, g.Source, a.forgotten); err != nil {
			return err
		}
		if err := feeds.Adopt(ctx, tx, g.Source, a.listed); err != nil {
			return err
		}
		return g.Observe(ctx, tx, out, g.ID, a.entries)
	})
}

// weigh counts the records, and finds what to write.
func (g *generation) weigh(ctx context.Context, records mirror.Batch) (a adoption, err error) {
	rows, err := documents.Find(ctx, g.Pool, g.Source, records.IDs())
	if err != nil {
		return a, err
	}
	known := slices.Collect(maps.Values(rows))
	histories, err := documents.Histories(ctx, g.Pool, known)
	if err != nil {
		return a, err
	}
	fetched, err := documents.Fetched(ctx, g.Pool, known)
	for _, r := range records {
		ref, row := record.Ref{Source: g.Source, ID: r.ID}, rows[r.ID]
		history := histories[row]
		before := record.Fold(history)
		steps, taken := r.Steps(history, fetched[row])
		for _, step := range steps {
			o := record.Observation{Origin: record.Seed, Document: step.Document, Modified: step.Modified, Rewind: step.Rewind, Name: step.Name}
			a.entries = append(a.entries, documents.Entry{Record: documents.Record{Row: row, Ref: ref}, Observation: o, Scopes: step.Scopes})
			history = append(history, o)
		}
		switch {
		case len(steps) == 0:
		case row == 0:
			a.unknown = append(a.unknown, r.ID)
		case !taken || before.Holding(record.Connector).Document.IsZero():
			a.forgotten = append(a.forgotten, r.ID)
		}
		if taken && len(r.Revisions) > 0 && len(r.Entries) > 0 {
			a.listed = append(a.listed, r)
		}

		switch was, is := before.Effective.Document, record.Fold(history).Effective.Document; {
		case len(r.Revisions) > 0 && is != r.Revisions[len(r.Revisions)-1].Document:
			g.count(ref, record.Older)
		case is == was:
			g.Records.Unchanged++
		case is.IsZero():
			g.Records.Removed++
		case was.IsZero():
			g.count(ref, record.New)
		default:
			g.count(ref, record.Changed)
		}
	}
	return a, err
}
