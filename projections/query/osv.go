package query

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/osvapi"
	"github.com/vulnstream/vulnstream/schema/record"
)

// osvChunk is how many records are held in memory while they are rendered.
const osvChunk = 64

// namedRecords joins the key of each wanted name to the records in force that it leads to.
const namedRecords = `
	FROM (SELECT record, observation, document, metadata FROM advisories WHERE names @> ARRAY[wanted.name] AND document IS NOT NULL OFFSET 0) a,
	LATERAL (SELECT source, id FROM records WHERE row = a.record OFFSET 0) r,
	LATERAL (SELECT observed_at FROM observations WHERE record = a.record AND id = a.observation OFFSET 0) o`

// osvMaterial is a record's material, with the digest of each original.
type osvMaterial struct {
	osvapi.Material
	documents []canonical.Digest
}

// outlineOSV returns as much of each id's material as its stub needs. The ids must be usable and distinct.
func (s Snapshot) outlineOSV(ctx context.Context, ids []string) ([]osvMaterial, error) {
	all := make([]osvMaterial, len(ids))
	names, vulnerabilities := make([]int64, len(ids)), make([]*int64, len(ids))
	for i, id := range ids {
		all[i].ID, names[i] = id, advisories.NameKey(id)
		if vulnerability, ok := osvapi.DerivedFrom(id); ok {
			all[i].Derived.Vulnerability, vulnerabilities[i] = vulnerability, new(advisories.NameKey(vulnerability))
		}
	}
	type original struct {
		osvapi.Original
		place    int
		document canonical.Digest
	}
	err := postgres.Each(ctx, s, func(row pgx.CollectableRow) (o original, err error) {
		err = row.Scan(&o.place, &o.Ref.Source, &o.Ref.ID, (*column.Digest)(&o.document), (*advisories.Metadata)(&o.Advisory), &o.Observed)
		return o, err
	}, func(o original) error {
		m := &all[o.place]
		m.Originals, m.documents = append(m.Originals, o.Original), append(m.documents, o.document)
		return nil
	}, `SELECT place - 1, found.* FROM unnest($1::bigint[], $2::text[]) WITH ORDINALITY AS wanted (name, id, place), LATERAL (
		    SELECT r.source, r.id, a.document, a.metadata, o.observed_at`+namedRecords+`
		    WHERE r.id = wanted.id AND split_part(r.source, ':', 1) = 'osv' OFFSET 0) found`, names, ids)
	if err != nil {
		return nil, err
	}
	type change struct {
		Place    int
		Observed time.Time
	}
	return all, postgres.Each(ctx, s, pgx.RowToStructByPos[change], func(c change) error {
		all[c.Place].Derived.Observed = c.Observed
		return nil
	}, `SELECT place - 1, observed FROM unnest($1::bigint[]) WITH ORDINALITY AS wanted (name, place), LATERAL (
		    SELECT max(o.observed_at) AS observed`+namedRecords+` WHERE wanted.name IS NOT NULL AND split_part(r.source, ':', 1) <> 'osv') found
		WHERE observed IS NOT NULL`, vulnerabilities)
}

// OSVStubs returns the stubs of records that osvapi.Find has found, by id.
func (s Snapshot) OSVStubs(ctx context.Context, ids []string) (map[string]osvapi.Stub, error) {
	stubs := map[string]osvapi.Stub{}
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), osvChunk*osvChunk) {
		all, err := s.outlineOSV(ctx, chunk)
		if err != nil {
			return nil, err
		}
		for _, m := range all {
			if stubs[m.ID] = m.Stub(); stubs[m.ID].Modified == "" {
				return nil, fmt.Errorf("no record in force supports %q", m.ID)
			}
		}
	}
	return stubs, nil
}

// EachOSV visits those of the records that exist, in order, until visit reports false.
func (s Snapshot) EachOSV(ctx context.Context, ids []string, visit func(osvapi.Record) bool) error {
	return s.eachOSV(ctx, ids, nil, visit)
}

// EachOSVOf is EachOSV, except that a derived record has only some sources' statements, and no time.
func (s Snapshot) EachOSVOf(ctx context.Context, ids, sources []string, visit func(osvapi.Record) bool) error {
	return s.eachOSV(ctx, ids, sources, visit)
}

func (s Snapshot) eachOSV(ctx context.Context, ids, sources []string, visit func(osvapi.Record) bool) error {
	for chunk := range slices.Chunk(ids, osvChunk) {
		all, err := s.outlineOSV(ctx, chunk)
		if err == nil {
			err = s.addOriginals(ctx, all)
		}
		if err == nil {
			err = s.addDerived(ctx, all, sources)
		}
		if err != nil {
			return err
		}
		for _, m := range all {
			if sources != nil {
				m.Derived.Observed = time.Time{}
			}
			if r, exists, err := m.Render(); err != nil || exists && !visit(r) {
				return err
			}
		}
	}
	return nil
}

func (s Snapshot) addOriginals(ctx context.Context, all []osvMaterial) error {
	var digests []canonical.Digest
	for _, m := range all {
		digests = append(digests, m.documents...)
	}
	loaded, err := documents.Load(ctx, s, digests...)
	for _, m := range all {
		for i, digest := range m.documents {
			m.Originals[i].Document = loaded[digest]
		}
	}
	return err
}

func (s Snapshot) addDerived(ctx context.Context, all []osvMaterial, sources []string) (err error) {
	derived := map[string]*osvapi.Derived{}
	for i := range all {
		if d := &all[i].Derived; d.Vulnerability != "" {
			derived[d.Vulnerability] = d
		}
	}
	if len(derived) == 0 {
		return nil
	}
	var statements []fact.Statement
	if vulnerabilities := slices.Collect(maps.Keys(derived)); sources == nil {
		statements, err = facts.OnVulnerabilities(ctx, s, vulnerabilities)
	} else {
		statements, err = facts.OfSources(ctx, s, sources, vulnerabilities)
	}
	if err != nil {
		return err
	}
	for _, statement := range statements {
		d := derived[statement.Vulnerability]
		d.Statements = append(d.Statements, statement)
	}
	describers := map[string][]record.Ref{}
	for vulnerability, d := range derived {
		describers[vulnerability] = d.Describers()
	}
	described, err := s.Advisories(ctx, slices.Concat(slices.Collect(maps.Values(describers))...))
	for vulnerability, d := range derived {
		for _, ref := range describers[vulnerability] {
			d.Advisories = append(d.Advisories, described[ref].Advisory)
		}
	}
	return err
}

// OSVCarriers returns the ids of the OSV records that a name leads to, derived ones included.
func (s Snapshot) OSVCarriers(ctx context.Context, name string) ([]string, error) {
	rows, err := advisories.ByName(ctx, s, name)
	if err != nil {
		return nil, err
	}
	var ids []string
	vulnerabilities := resolve(name, rows)
	if len(vulnerabilities) > osvChunk {
		vulnerabilities = nil // the name is that of a package's record
	}
	for _, row := range rows {
		if osvapi.IsOSV(row.Record.Ref) && row.Document != (canonical.Digest{}) {
			ids = append(ids, row.Record.ID)
		} else if row.Advisory.Kind == advisory.Erratum {
			vulnerabilities = append(vulnerabilities, row.Advisory.Vulnerabilities...)
		}
	}
	statements, err := facts.OnVulnerabilities(ctx, s, vulnerabilities)
	for _, statement := range statements {
		if !osvapi.IsOSV(statement.Record) && osvapi.Accuses(statement) {
			ids = append(ids, osvapi.DerivedID(statement.Vulnerability))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), err
}
