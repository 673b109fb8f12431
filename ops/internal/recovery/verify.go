package recovery

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/projections/tallies"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/coverage"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/streams/topology"
)

const (
	// listedDrifts bounds the differences that are described.
	listedDrifts = 100
	// page is how many records are derived at a time.
	page = 200
)

// Verified is the result of Verify.
type Verified struct {
	Documents int    `json:"documents"`
	Records   int    `json:"records"`
	Facts     int    `json:"facts"`
	Linksets  int    `json:"linksets"`
	Events    uint64 `json:"events"`
	// Damaged counts documents that are missing or not what they were. Nothing else is checked if any is.
	Damaged int `json:"damagedDocuments"`
	// Drifts counts the differences, and Drift describes the first of them.
	Drifts int      `json:"drifts"`
	Drift  []string `json:"drift"`
}

// Verify checks, in one snapshot and without writing, that the documents have
// their digests, that the live derived state is what they give, and that the
// outbox has no gap above what was pruned.
func Verify(ctx context.Context, hub *app.Hub) (Verified, error) {
	v := verifier{hub: hub}
	err := hub.ReadDrained(ctx, func(s query.Snapshot) (err error) {
		v.Snapshot = s
		if v.Documents, err = documents.Check(ctx, s, func(d canonical.Digest) {
			v.Damaged++
			v.report(fmt.Sprintf("document %s is damaged or missing", d))
		}); err != nil || v.Drifts > 0 {
			return err
		}
		for _, check := range []func(context.Context) error{v.records, v.linksets, v.outbox} {
			if err := check(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	return v.Verified, err
}

type verifier struct {
	Verified
	query.Snapshot
	hub *app.Hub
}

func (v *verifier) report(drift string) {
	if v.Drifts++; v.Drifts <= listedDrifts {
		v.Drift = append(v.Drift, drift)
	}
}

func (v *verifier) records(ctx context.Context) error {
	normalizer, writer := v.hub.Normalize(), v.hub.FactWrite()
	normalizer.DB, writer.DB = v.Snapshot, v.Snapshot
	areas := map[coverage.Area]int{}
	names := 0
	if err := documents.EachLatest(ctx, v, page, func(latest []documents.Entry) error {
		observed := make([]event.Observed, len(latest))
		for i, entry := range latest {
			observed[i] = entry.Event()
		}
		derived, err := normalizer.Derive(ctx, observed)
		if err != nil {
			return err
		}
		rows := make([]advisories.Row, len(derived))
		for i, n := range derived {
			v.Records++
			v.Facts += len(n.Claims.Set.Facts)
			for _, area := range n.Claims.Set.Coverage {
				areas[area]++
			}
			rows[i] = advisories.Row{Record: latest[i].Record, Step: n.Step(), Advisory: n.Claims.Set.Advisory}
			names += len(rows[i].Names())
		}
		missing, err := advisories.MissingNames(ctx, v, rows)
		if err != nil {
			return err
		}
		for _, name := range missing {
			v.report(fmt.Sprintf("the id %s does not lead to its record", name))
		}
		return writer.Drift(ctx, derived, v.report)
	}); err != nil {
		return err
	}

	stored, err := v.Recount(ctx)
	if err != nil {
		return err
	}
	if facts := stored.Tallies[tallies.Facts]; facts != int64(v.Facts) || stored.Names != int64(names) {
		v.report(fmt.Sprintf("the documents give %d facts and %d ids, and %d and %d are stored", v.Facts, names, facts, stored.Names))
	}
	tallied, err := tallies.Read(ctx, v)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(stored.Tallies)) {
		if tallied[name] != stored.Tallies[name] {
			v.report(fmt.Sprintf("the tally %q is %d, and should be %d", name, tallied[name], stored.Tallies[name]))
		}
	}
	covered, err := advisories.Coverage(ctx, v)
	for _, c := range covered {
		areas[c.Area] -= c.Records
	}
	for _, area := range slices.SortedFunc(maps.Keys(areas), coverage.Area.Compare) {
		if areas[area] != 0 {
			v.report(fmt.Sprintf("the coverage of %s %s is miscounted", area.Ecosystem, area.Release))
		}
	}
	return err
}

func (v *verifier) linksets(ctx context.Context) error {
	consensus := v.hub.Consensus()
	consensus.DB = v.Snapshot
	return v.EachIssue(ctx, func(issues []fact.Issue) error {
		v.Linksets += len(issues)
		return consensus.Drift(ctx, issues, v.report)
	})
}

func (v *verifier) outbox(ctx context.Context) error {
	for _, s := range topology.All() {
		head, err := outbox.Head(ctx, v, s.Name)
		if err != nil {
			return err
		}
		pruned, err := outbox.Pruned(ctx, v, s.Name)
		if err != nil {
			return err
		}
		seq, err := v.gapless(ctx, s.Name, pruned)
		if err != nil {
			return err
		}
		if v.Events += seq - pruned; seq != head.Seq {
			v.report(fmt.Sprintf("the outbox of %s is gapless up to %d, and its head is %d", s.Name, seq, head.Seq))
		}
	}
	return nil
}

// gapless returns the last position up to which the outbox holds every event of a stream after seq.
func (v *verifier) gapless(ctx context.Context, stream string, seq uint64) (uint64, error) {
	for {
		events, err := outbox.Read(ctx, v, stream, seq)
		if err != nil || len(events) == 0 {
			return seq, err
		}
		for _, e := range events {
			if e.Position.Seq != seq+1 {
				return seq, nil
			}
			seq++
		}
	}
}
