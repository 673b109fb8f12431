package connector

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/crashpoint"
	"github.com/vulnstream/vulnstream/pipeline/meter"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/schema/record"
)

// urgentRecords is how much news a pass may write at once before it counts as a bulk load.
const urgentRecords = 1000

// observe appends an observation for each record whose best copy is news.
func (p *part) observe(ctx context.Context) error {
	done := 0
	return chunked(p.Limits.Events, func(visit func([]documents.Sighting) error) error {
		return p.sightings.EachRecord(ctx, visit)
	}, func(records [][]documents.Sighting) (err error) {
		if done += len(records); p.pass.Progress != nil {
			defer p.pass.Progress(int64(done), int64(p.copies))
		}
		news, err := p.consider(ctx, records)
		defer func() {
			if err == nil {
				meter.From(ctx).Wrote(Name, len(records), len(news))
			}
		}()
		if err != nil || len(news) == 0 {
			return err
		}
		return p.offer(ctx, news)
	})
}

// offer writes the news in pieces, and in a bulk load waits for the later stages before each.
func (p *part) offer(ctx context.Context, news []finding) error {
	for len(news) > 0 {
		count := 0
		for size := 0; count < len(news) && size < 2*p.Limits.Bytes; count++ {
			// Records that share a document count it once.
			if count == 0 || news[count].entry.Document != news[count-1].entry.Document {
				size += news[count].entry.Size
			}
		}
		if p.bulk {
			if err := p.yield(ctx); err != nil {
				return err
			}
		}
		p.bulk = p.bulk || count < len(news) || count >= min(p.Limits.Events, urgentRecords)
		crashpoint.Reach(p.held.Job(), crashpoint.Prepared)
		if err := admitted(ctx, p.Gate, news[:count], func(g *growth, f finding) { g.add(f.entry.Document, f.entry.Size) }, func(news []finding) error {
			return p.Commit(ctx, p.held, func(ctx context.Context, tx pgx.Tx, out *outbox.Batch) error { return p.note(ctx, tx, out, news) })
		}); err != nil {
			return err
		}
		news = news[count:]
	}
	return nil
}

// finding is what there is to write about one record.
type finding struct {
	// entry is the best copy. Its row is zero if the record is new.
	entry   documents.Entry
	observe bool
	// losers are the other copies, unless they are already known to lose to it.
	losers []documents.Sighting
}

// consider counts the records, and returns those with anything to write.
func (p *part) consider(ctx context.Context, records [][]documents.Sighting) ([]finding, error) {
	ids := make([]string, len(records))
	for i, copies := range records {
		ids[i] = copies[0].ID
	}
	rows, err := documents.Find(ctx, p.Pool, p.Source, ids)
	if err != nil {
		return nil, err
	}
	known := slices.Collect(maps.Values(rows))
	histories, err := documents.Histories(ctx, p.Pool, known)
	if err != nil {
		return nil, err
	}
	defeats, err := documents.Defeats(ctx, p.Pool, known)
	if err != nil {
		return nil, err
	}

	var news []finding
	for _, copies := range records {
		best, row := copies[0], rows[copies[0].ID]
		f := finding{entry: documents.Entry{
			Record:      documents.Record{Row: row, Ref: record.Ref{Source: p.Source, ID: best.ID}},
			Observation: record.Observation{Origin: p.Origin, Document: best.Document, Modified: best.Modified, Rewind: p.pass.Rewind || best.Current, Name: best.Name},
			Scopes:      best.Scopes, Size: best.Size,
		}}
		effect := record.Unchanged
		held := record.Fold(histories[row]).Holding(p.Origin).Document
		if f.entry.Rewind || !defeats[documents.Defeat{Row: row, Loser: best.Document, Winner: held}] {
			effect, f.observe = record.Consider(histories[row], f.entry.Observation)
		}
		p.count(f.entry.Record.Ref, effect)
		p.foresee(histories[row], f, effect)
		p.PassedOver += len(copies) - 1
		f.losers = slices.DeleteFunc(copies[1:], func(loser documents.Sighting) bool {
			return defeats[documents.Defeat{Row: row, Loser: loser.Document, Winner: best.Document}]
		})
		if f.observe || len(f.losers) > 0 {
			news = append(news, f)
		}
	}
	return news, nil
}

func (g *generation) count(ref record.Ref, effect record.Effect) {
	switch {
	case ref.Unreadable():
		g.Records.Refused++
	case effect == record.New:
		g.Records.New++
	case effect == record.Changed:
		g.Records.Changed++
	case effect == record.Older:
		g.Records.Older++
	default:
		g.Records.Unchanged++
	}
}

func (p *part) note(ctx context.Context, tx pgx.Tx, out *outbox.Batch, news []finding) error {
	var unknown []string
	for _, f := range news {
		if f.entry.Record.Row == 0 {
			unknown = append(unknown, f.entry.Record.ID)
		}
	}
	added, err := documents.Add(ctx, tx, p.Source, unknown)
	if err != nil {
		return err
	}
	var entries []documents.Entry
	defeats := map[documents.Defeat]string{}
	for _, f := range news {
		if f.entry.Record.Row == 0 {
			f.entry.Record.Row = added[f.entry.Record.ID]
		}
		if f.observe {
			entries = append(entries, f.entry)
		}
		for _, loser := range f.losers {
			defeats[documents.Defeat{Row: f.entry.Record.Row, Loser: loser.Document, Winner: f.entry.Document}] = loser.Name
		}
	}
	if err := documents.PassOver(ctx, tx, p.ID, defeats); err != nil {
		return err
	}
	return p.Observe(ctx, tx, out, p.ID, entries)
}

// Observe appends observations to a generation, with their events. The caller must hold the source's lease.
func (s Stage) Observe(ctx context.Context, tx pgx.Tx, out *outbox.Batch, generation int64, entries []documents.Entry) error {
	if err := documents.Observe(ctx, tx, generation, entries); err != nil {
		return err
	}
	s.announce(out, entries)
	return s.Gate.Reserve(ctx, tx, growthOf(entries))
}
