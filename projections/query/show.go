package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/projections/scores"
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/exploit"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/schema/text"
)

// Dossier is all that the hub holds under one id.
type Dossier struct {
	// Vulnerabilities are what the id stands for: several, for an advisory on several CVEs.
	Vulnerabilities []string `json:"vulnerabilityIds"`
	// Summary is that of the first record that has one.
	Summary string `json:"summary,omitempty"`
	// Exploits and EPSS are those of the vulnerabilities, and of any that they cover.
	Exploits []exploit.Evidence `json:"exploits"`
	EPSS     []exploit.Score    `json:"epss"`
	// Records starts with the record that has the id, if any, and ends with
	// those that only cover it.
	Records  []Evidence `json:"records"`
	Linksets []Linkset  `json:"linksets"`
}

// Evidence is one record with its provenance.
type Evidence struct {
	Record record.Ref `json:"record"`
	// Document is the one in force. If there is none, nor is there an advisory.
	Document canonical.Digest  `json:"document,omitzero"`
	Advisory advisory.Advisory `json:"advisory,omitzero"`
	// Provenance has an entry for each origin that holds the record.
	Provenance   []record.Observation `json:"provenance"`
	Observations []record.Observation `json:"observations"`
	Refusals     []advisories.Refusal `json:"refusals,omitempty"`
}

// Show returns the dossier of a vulnerability's id, any alias of it, or a record's id.
func (s Snapshot) Show(ctx context.Context, id string) (Dossier, error) {
	d, rows, err := s.outline(ctx, id)
	if err != nil {
		return d, err
	}
	if d.Records, err = s.evidence(ctx, rows); err != nil {
		return d, err
	}
	statements, err := facts.OnVulnerabilities(ctx, s, d.Vulnerabilities)
	d.Linksets = group(statements)
	return d, err
}

// outline returns a dossier without its records and linksets, and the rows of those records.
func (s Snapshot) outline(ctx context.Context, id string) (d Dossier, rows []advisories.Row, err error) {
	if d.Vulnerabilities, rows, err = s.named(ctx, id); errors.Is(err, ErrNotFound) {
		d, err = s.scoreAlone(ctx, id)
	}
	if err != nil || rows == nil {
		return d, nil, err
	}
	files := func(r advisories.Row) bool {
		return slices.ContainsFunc(r.Advisory.Vulnerabilities, func(v string) bool { return has(d.Vulnerabilities, v) })
	}
	rank := func(r advisories.Row) int {
		describes := files(r) && r.Advisory.Kind != advisory.Exploitation
		return slices.Index([]bool{describes && strings.EqualFold(r.Record.ID, id), describes && !r.Advisory.Withdrawn, files(r), true}, true)
	}
	slices.SortStableFunc(rows, func(a, b advisories.Row) int { return cmp.Compare(rank(a), rank(b)) })

	concerned := slices.Clone(d.Vulnerabilities)
	for _, row := range rows {
		if files(row) {
			d.Summary, concerned = cmp.Or(d.Summary, row.Advisory.Summary), append(concerned, row.Advisory.Covers...)
		}
	}
	d.Exploits, d.EPSS, err = s.Exploitation(ctx, concerned)
	return d, rows, err
}

// scoreAlone returns the dossier of an id that only EPSS knows.
func (s Snapshot) scoreAlone(ctx context.Context, id string) (d Dossier, err error) {
	d.Vulnerabilities = []string{strings.ToUpper(text.Escape(id))}
	if d.EPSS, err = scores.Of(ctx, s, d.Vulnerabilities); err == nil && len(d.EPSS) == 0 {
		err = notFound(id)
	}
	return d, err
}

func (s Snapshot) evidence(ctx context.Context, rows []advisories.Row) ([]Evidence, error) {
	records := make([]int64, len(rows))
	for i, row := range rows {
		records[i] = row.Record.Row
	}
	histories, err := documents.Histories(ctx, s, records)
	if err != nil {
		return nil, err
	}
	refusals, err := s.refusalsOf(ctx, records)
	evidence := make([]Evidence, len(rows))
	for i, row := range rows {
		history := histories[row.Record.Row]
		evidence[i] = Evidence{
			Record: row.Record.Ref, Document: row.Document, Advisory: row.Advisory,
			Provenance: record.Fold(history).Holdings, Observations: history, Refusals: refusals[row.Record.Row],
		}
	}
	return evidence, err
}

// Original returns a document's upstream bytes.
func (s Snapshot) Original(ctx context.Context, digest canonical.Digest) ([]byte, error) {
	set, err := documents.Load(ctx, s, digest)
	if errors.Is(err, documents.ErrMissing) {
		err = missing(err.Error())
	}
	return set[digest], err
}
