package factwrite

import (
	"cmp"
	"slices"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/projections/scores"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/exploit"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// state is all that is derived from one record. It is replaced, never changed.
type state struct {
	row      advisories.Row
	facts    *factSet
	refusals []advisories.Refusal
	scores   []exploit.Score
}

// ledger follows one record through a batch. Each revision gets its own events
// and history, so these do not depend on where batches end; only the net
// difference reaches the live tables.
type ledger struct{ stored, now state }

// writes is a batch's output.
type writes struct {
	partitions topology.Partitions
	facts      facts.Changes
	advisories advisories.Changes
	scores     scores.Changes
	events     outbox.Batch
	// buffer holds each fact's event until it is copied to the batch.
	buffer                       []byte
	changedFacts, unchangedFacts int
}

// after returns the state that n leads to. A fact that says what it said before keeps its row.
func (s state) after(n event.Normalized) state {
	set := n.Claims.Set
	next := state{
		row: advisories.Row{
			Record: s.row.Record, Step: n.Step(), Since: n.Observation,
			Document: n.Claims.Document, Advisory: set.Advisory, Coverage: set.Coverage, Exploits: set.Exploits,
		},
		scores: set.Scores,
		facts:  &factSet{rows: make([]facts.Row, len(set.Facts))},
	}
	if s.row.Since != 0 && s.row.Document == next.row.Document {
		next.row.Since = s.row.Since
	}
	for i := range set.Facts {
		row := &next.facts.rows[i]
		row.Record, row.Since, row.ID, row.Fact = n.Row, n.Observation, set.Facts[i].ID(n.Record), set.Facts[i]
		if old := s.facts.find(row.ID); old != nil && old.Value == row.Value {
			row.Since = old.Since
		}
	}
	for _, u := range n.Claims.Unreadable {
		next.refusals = append(next.refusals, advisories.Refusal{Row: n.Row, Document: u.Document, Reason: u.Reason})
	}
	for _, r := range set.Refusals {
		next.refusals = append(next.refusals, advisories.Refusal{
			Row: n.Row, Document: n.Claims.Document, Statement: cmp.Or(r.Statement, "a statement"), Reason: r.Reason,
		})
	}
	slices.SortFunc(next.refusals, func(a, b advisories.Refusal) int {
		return cmp.Or(cmp.Compare(a.Statement, b.Statement), cmp.Compare(a.Reason, b.Reason), a.Document.Compare(b.Document))
	})
	return next
}

// apply takes the record one revision on. Upserts come before tombstones, so
// that a subscriber never sees a moved range as a moment of safety.
func (l *ledger) apply(n event.Normalized, w *writes) {
	before, after := l.now, l.now.after(n)
	l.now = after
	document := cmp.Or(after.row.Document, before.row.Document)
	announce := func(row *facts.Row, change event.Fact) {
		change.Statement = fact.Statement{Fact: row.Fact, ID: row.ID, Record: n.Record, Document: document}
		change.IssueKey, change.Revision = row.Issue().Key(), row.Revision(row.ID)
		e := w.partitions.FactIn(w.buffer[:0], &change)
		w.events.Append(topology.Facts, e)
		w.buffer = e.Data
		w.changedFacts++
	}

	// A claim set is in order of product and vulnerability, so a linkset's events stay together.
	for i := range after.facts.rows {
		row := &after.facts.rows[i]
		switch old := before.facts.find(row.ID); {
		case old == nil:
			announce(row, event.Fact{})
		case old.Value != row.Value:
			announce(row, event.Fact{Previous: &old.Value})
			w.facts.Archive(facts.Past{Row: *old, Until: n.Observation})
		default:
			w.unchangedFacts++
		}
	}
	ended := before.facts.without(after.facts)
	successors := successors(ended, before, after)
	for _, row := range ended {
		announce(row, event.Fact{Cause: after.cause(), Successors: successors[row.ID]})
		w.facts.Archive(facts.Past{Row: *row, Until: n.Observation, Tombstoned: true})
	}

	if !before.row.Document.IsZero() && before.row.Document != after.row.Document {
		w.advisories.Archive(before.row, n.Observation)
	}
	if before.row.Document.IsZero() != after.row.Document.IsZero() ||
		canonical.Hash(before.row.Advisory.Content) != canonical.Hash(after.row.Advisory.Content) {
		change := event.Advisory{Record: n.Record, Document: document, Advisory: after.row.Advisory}
		if after.row.Document.IsZero() {
			change.Advisory, change.Removed = before.row.Advisory, true
		} else if before.row.Step != (event.Step{}) { // consensus may never see that it was gone
			change.Products = after.facts.products()
		}
		w.events.Append(topology.Advisories, w.partitions.Advisory(change))
	}
	for _, change := range exploitChanges(before, after) {
		change.Record, change.Document = n.Record, document
		w.events.Append(topology.Advisories, w.partitions.Exploit(change))
	}
}

// cause says why a fact is not in s.
func (s state) cause() event.Cause {
	switch {
	case s.row.Document.IsZero():
		return event.Removed
	case s.row.Advisory.Withdrawn:
		return event.Withdrawn
	}
	return event.Revised
}

// settle writes the difference between the stored state and the present one.
func (l *ledger) settle(w *writes) {
	replaced := func(from, by *factSet, write func(*facts.Row)) {
		for i := range from.rows {
			row := &from.rows[i]
			if other := by.find(row.ID); other == nil || other.Since != row.Since || other.Value != row.Value {
				write(row)
			}
		}
	}
	replaced(l.stored.facts, l.now.facts, w.facts.Delete)
	replaced(l.now.facts, l.stored.facts, w.facts.Insert)
	record := l.now.row.Record
	w.advisories.Replace(l.stored.row, l.now.row, w.partitions.Of(record.String()))
	if !slices.Equal(l.stored.scores, l.now.scores) {
		w.scores.Replace(record.Row, l.now.scores)
	}
	if !slices.Equal(l.stored.refusals, l.now.refusals) {
		w.advisories.ReplaceRefusals(record.Row, l.now.refusals)
	}
}
