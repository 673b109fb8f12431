// Package consensus rebuilds the linksets that fact events touch, from the
// current facts, and announces those whose content moved.
package consensus

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/meter"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/linksets"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Name is the stage's and its role's.
const Name = "consensus"

// Handler is the stage's logic.
type Handler struct {
	DB         postgres.DB
	Partitions topology.Partitions
}

// Stage describes the stage to the runner.
func (h Handler) Stage() pipeline.Stage {
	return pipeline.Stage{Name: Name, Inputs: []streams.Stream{topology.Facts}, Partitions: int(h.Partitions), Handler: h}
}

// Prepare implements pipeline.Handler.
func (h Handler) Prepare(ctx context.Context, batch []streams.Event) (pipeline.Apply, error) {
	issues, err := topology.DecodeWith(ctx, batch, event.IssueOf, event.FactUpserted, event.FactTombstoned)
	if err != nil {
		return nil, err
	}
	moves, err := h.recompute(ctx, issues)
	if err != nil {
		return nil, err
	}
	recomputed := len(moves)
	moves = slices.DeleteFunc(moves, func(m move) bool { return m.before.Hash == m.after.Hash })
	meter.Writes(ctx, recomputed, len(moves))
	if len(moves) == 0 {
		return nil, nil
	}
	var rows []int64
	for i := range moves {
		rows = moves[i].movers(rows)
	}
	slices.Sort(rows)
	refs, err := documents.Refs(ctx, h.DB, slices.Compact(rows))
	if err != nil {
		return nil, err
	}

	var changes linksets.Changes
	var events outbox.Batch
	var e streams.Event
	var records []record.Ref
	for i := range moves {
		m := &moves[i]
		rows, records = m.movers(rows[:0]), records[:0]
		for _, row := range rows {
			records = append(records, refs[row])
		}
		slices.SortFunc(records, record.Ref.Compare)
		change := event.Consensus{IssueKey: fact.IssueKey(m.key), Issue: m.after.Issue, Records: records}
		if !m.before.Hash.IsZero() {
			change.Before = &m.before.Summary
			changes.Delete(m.key, m.after.Issue)
		}
		if !m.after.Hash.IsZero() {
			change.After = &m.after.Summary
			changes.Insert(m.key, &m.after)
		}
		e = h.Partitions.ConsensusIn(e.Data[:0], change)
		events.Append(topology.Consensus, e)
	}
	return func(ctx context.Context, tx pgx.Tx, out *outbox.Batch) error {
		out.Take(&events)
		return changes.Write(ctx, tx)
	}, nil
}

// Drift reports each of the issues whose stored linkset is not the summary of
// its facts. It writes nothing.
func (h Handler) Drift(ctx context.Context, issues []fact.Issue, report func(string)) error {
	moves, err := h.recompute(ctx, issues)
	for _, m := range moves {
		if canonical.Hash(m.before.Summary) != canonical.Hash(m.after.Summary) || len(m.movers(nil)) > 0 {
			report(fmt.Sprintf("linkset of %s in %s: it is not the summary of its facts", m.after.Vulnerability, m.after.Product))
		}
	}
	return err
}
