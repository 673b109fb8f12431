package query

import (
	"context"
	"crypto/sha256"
	"errors"
	"hash"

	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/projections/linksets"
	"github.com/vulnstream/vulnstream/projections/scores"
	"github.com/vulnstream/vulnstream/projections/settings"
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/linkset"
)

// Digest hashes all live derived state: facts, linksets, advisories, exploit
// evidence, scores, refusals and coverage, and with history also every past revision of a fact, in order.
//
// It leaves out times, row numbers, origins, file names and document digests.
// So two hubs agree if they know the same things, however they learned them.
func (s Snapshot) Digest(ctx context.Context, history bool) (canonical.Digest, error) {
	covered, err := advisories.Coverage(ctx, s)
	if err != nil {
		return canonical.Digest{}, err
	}
	d := digester{hash: sha256.New()}
	err = errors.Join(
		d.line(append(d.start("coverage"), canonical.Encode(covered)...)),
		facts.EachByID(ctx, s, func(r facts.Row) error { return d.revision("fact", &r, false) }),
		linksets.Each(ctx, s, d.linkset),
		advisories.Each(ctx, s, d.advisory),
		scores.Each(ctx, s, func(r scores.Row) error { return d.line(append(d.start("score"), canonical.Encode(r.Score)...)) }),
		advisories.EachRefusal(ctx, s, advisories.RefusalFilter{}, func(r advisories.Listed) error {
			return d.line(canonical.AppendTexts(d.start("refusal"), []string{r.Record.String(), r.Statement, r.Reason}))
		}),
	)
	if err == nil && history {
		err = facts.EachPast(ctx, s, func(p facts.Past) error { return d.revision("past", &p.Row, p.Tombstoned) })
	}
	return canonical.Digest(d.hash.Sum(nil)), err
}

// Digested is a digest, and whether it includes history.
type Digested struct {
	Digest  canonical.Digest `json:"digest"`
	History bool             `json:"history"`
}

// Digested returns the digest, or ErrBacklog, since one taken in mid-flow equals no other.
func (s Snapshot) Digested(ctx context.Context, history bool) (Digested, error) {
	if err := s.Drained(ctx); err != nil {
		return Digested{}, err
	}
	digest, err := s.Digest(ctx, history)
	return Digested{digest, history}, err
}

// Measure is Digested, with history, for a rebuild to compare.
func (s Snapshot) Measure(ctx context.Context) (settings.Measure, error) {
	digested, err := s.Digested(ctx, true)
	m := settings.Measure{Digest: digested.Digest}
	if err == nil {
		err = s.QueryRow(ctx, `SELECT count(*) FROM observations`).Scan(&m.Observations)
	}
	if err != nil {
		return settings.Measure{}, err
	}
	return m, nil
}

// digester hashes lines, each of which is a kind, a space and canonical JSON.
type digester struct {
	hash hash.Hash
	// last is kept for its memory.
	last []byte
}

func (d *digester) start(kind string) []byte { return append(append(d.last[:0], kind...), ' ') }

func (d *digester) line(text []byte) error {
	text = append(text, '\n')
	_, err := d.hash.Write(text)
	d.last = text
	return err
}

func (d *digester) revision(kind string, r *facts.Row, tombstoned bool) error {
	o := fact.AddFact(canonical.Open(d.start(kind)).Digest("id", r.ID), &r.Fact)
	if tombstoned {
		o = append(o.Name("tombstoned"), "true"...)
	}
	return d.line(o.Close())
}

func (d *digester) linkset(r linksets.Row) error {
	return d.line(linkset.AddSummary(fact.AddIssue(canonical.Open(d.start("linkset")), r.Issue), &r.Summary).Close())
}

func (d *digester) advisory(r advisories.Row) error {
	o := advisory.AddContent(r.Record.AppendJSON(canonical.Open(d.start("advisory")).Name("record")), &r.Advisory.Content)
	if len(r.Exploits) > 0 {
		o = append(o.Name("exploits"), canonical.Encode(r.Exploits)...)
	}
	return d.line(o.Close())
}
