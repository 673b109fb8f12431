// Package factwrite compares each claim set with its record's stored facts, and
// writes and announces only the difference.
package factwrite

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/meter"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/claims"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/projections/scores"
	"github.com/vulnstream/vulnstream/projections/settings"
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Name is the stage's and its role's.
const Name = "fact-write"

// Handler is the stage's logic.
type Handler struct {
	DB         postgres.DB
	Partitions topology.Partitions
	Formats    formats.Registry
}

// Stage describes the stage to the runner.
func (h Handler) Stage() pipeline.Stage {
	return pipeline.Stage{Name: Name, Inputs: []streams.Stream{topology.Claims}, Partitions: int(h.Partitions), Handler: h}
}

// Prepare implements pipeline.Handler.
func (h Handler) Prepare(ctx context.Context, batch []streams.Event) (pipeline.Apply, error) {
	groups, err := topology.Decode[event.Normalizations](ctx, batch, event.RecordsNormalized)
	if err != nil {
		return nil, err
	}
	// A newer normalizer may say things that this program would drop.
	if err := settings.CheckFormatVersions(ctx, h.DB, h.Formats); err != nil {
		return nil, err
	}
	var normalized []event.Normalized
	for _, group := range groups {
		normalized = append(normalized, group.Records...)
	}
	ledgers, err := h.load(ctx, normalized)
	if err != nil {
		return nil, err
	}

	w := &writes{partitions: h.Partitions}
	var touched []*ledger
	var unpacked []event.Normalizations
	for _, group := range groups {
		for i, n := range group.Records {
			l := ledgers[n.Row]
			if !n.Step().Follows(l.now.row.Step) {
				continue
			}
			if n.Claims == nil {
				if err := claims.Unpack(ctx, h.DB, group); err != nil {
					return nil, err
				}
				unpacked = append(unpacked, group)
			}
			if l.now.row.Step == l.stored.row.Step {
				touched = append(touched, l)
			}
			l.apply(group.Records[i], w)
			group.Records[i].Claims = nil // its facts have been copied
		}
	}
	meter.Writes(ctx, w.unchangedFacts+w.changedFacts, w.changedFacts)
	if len(touched) == 0 {
		return nil, nil
	}
	for _, l := range touched {
		l.settle(w)
	}
	return func(ctx context.Context, tx pgx.Tx, out *outbox.Batch) error {
		for _, group := range unpacked {
			if err := claims.Discard(ctx, tx, group); err != nil {
				return err
			}
		}
		out.Take(&w.events)
		if err := w.advisories.Write(ctx, tx); err != nil {
			return err
		}
		if err := w.scores.Write(ctx, tx); err != nil {
			return err
		}
		return w.facts.Write(ctx, tx)
	}, nil
}

// load returns a ledger for each record, by row.
func (h Handler) load(ctx context.Context, normalized []event.Normalized) (map[int64]*ledger, error) {
	ledgers := make(map[int64]*ledger, len(normalized))
	var rows []int64
	for _, n := range normalized {
		if ledgers[n.Row] == nil {
			ledgers[n.Row] = &ledger{stored: state{row: advisories.Row{Record: documents.Record{Row: n.Row, Ref: n.Record}}, facts: &factSet{}}}
			rows = append(rows, n.Row)
		}
	}
	stored, err := advisories.Load(ctx, h.DB, rows)
	if err != nil {
		return nil, err
	}
	known := make([]int64, len(stored))
	var scoring []int64
	for i, row := range stored {
		if known[i] = row.Record.Row; row.Advisory.Kind == advisory.Exploitation {
			scoring = append(scoring, row.Record.Row)
		}
		ledgers[row.Record.Row].stored.row = row
	}
	if len(known) > 0 {
		live, err := facts.OfRecords(ctx, h.DB, known)
		if err != nil {
			return nil, err
		}
		for _, f := range live {
			set := ledgers[f.Record].stored.facts
			set.rows = append(set.rows, f)
		}
		if err := advisories.EachRefusal(ctx, h.DB, advisories.RefusalFilter{Records: known}, func(r advisories.Listed) error {
			ledgers[r.Row].stored.refusals = append(ledgers[r.Row].stored.refusals, r.Refusal)
			return nil
		}); err != nil {
			return nil, err
		}
	}
	if err := scores.EachOfRecords(ctx, h.DB, scoring, func(s scores.Row) error {
		ledgers[s.Record].stored.scores = append(ledgers[s.Record].stored.scores, s.Score)
		return nil
	}); err != nil {
		return nil, err
	}
	for _, l := range ledgers {
		l.now = l.stored
	}
	return ledgers, nil
}
