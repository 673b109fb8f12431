package publication

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/projections/sections"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/manifest"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// addLine adds a line to a section, and does not keep it.
type addLine = func(line []byte) error

// pass is one reading of the tables, and the sections that it fills.
type pass struct {
	sections []string
	// inputs differ between any two drained snapshots in which the sections would.
	inputs []string
	// fill has an addLine for each of the sections.
	fill func(ctx context.Context, db query.Snapshot, to []addLine) error
}

// recordTables are all that recordSections reads.
const recordTables = "advisories, records, scores, written_sections"

// factSections makes the pass over the facts.
func (h Handler) factSections(ctx context.Context, db query.Snapshot) ([]manifest.Section, error) {
	// Fact-write changes no fact without an event.
	facts, err := sections.Mark(ctx, db, topology.Facts.Name)
	if err != nil {
		return nil, err
	}
	provenance, err := advisories.Provenance(ctx, db)
	if err != nil {
		return nil, err
	}
	return h.sectionsOf(ctx, db, pass{[]string{manifest.MatcherRows, manifest.ConsensusInputs}, []string{facts, provenance.String()}, factRows})
}

// recordSections makes the passes over the records, which fact-write changes only for a claim.
func (h Handler) recordSections(ctx context.Context, db query.Snapshot, claims string) ([]manifest.Section, error) {
	metadata, err := h.sectionsOf(ctx, db, pass{[]string{manifest.AdvisoryMetadata, manifest.ReachabilitySinks}, []string{claims}, advisoryRows})
	if err != nil {
		return nil, err
	}
	evidence, err := h.sectionsOf(ctx, db, pass{[]string{manifest.ExploitEvidence}, []string{claims}, exploitRows})
	return append(metadata, evidence...), err
}

// write stores the corpus of a drained snapshot, and returns its manifest's digest and its number of facts.
func (h Handler) write(ctx context.Context, db query.Snapshot) (digest canonical.Digest, facts int, err error) {
	if err := db.Drained(ctx); err != nil {
		return digest, 0, err
	}
	m, err := db.Manifest(ctx)
	if err != nil {
		return digest, 0, err
	}
	claims, err := sections.Mark(ctx, db, topology.Claims.Name)
	if err != nil {
		return digest, 0, err
	}
	// The records are written while PostgreSQL sorts the facts.
	var ofFacts, ofRecords []manifest.Section
	if err := postgres.Beside(ctx, h.Pool, db, recordTables, func(ctx context.Context, db postgres.DB) (err error) {
		ofFacts, err = h.factSections(ctx, query.Snapshot{DB: db})
		return err
	}, func(ctx context.Context, db postgres.DB) (err error) {
		ofRecords, err = h.recordSections(ctx, query.Snapshot{DB: db}, claims)
		return err
	}); err != nil {
		return digest, 0, err
	}
	m.Sections = slices.Concat(ofFacts, ofRecords)
	slices.SortFunc(m.Sections, func(a, b manifest.Section) int { return strings.Compare(a.Name, b.Name) })
	rows, err := m.Section(manifest.MatcherRows)
	if err != nil {
		return digest, 0, err
	}
	digest, err = h.Folder.WriteManifest(m)
	return digest, rows.Rows, err
}

// sectionsOf makes the pass, unless the folder holds all that it gave for the same inputs.
func (h Handler) sectionsOf(ctx context.Context, db query.Snapshot, p pass) ([]manifest.Section, error) {
	inputs := canonical.Hash(append([]string{program()}, p.inputs...))
	var held []manifest.Section
	for _, name := range p.sections {
		s, found, err := sections.Written(ctx, db, name, inputs)
		if err != nil {
			return nil, err
		}
		if found && s.FormatVersion == manifest.SectionVersion(name) && h.Folder.Holds(s) {
			held = append(held, s)
		}
	}
	if len(held) == len(p.sections) {
		return held, nil
	}

	var written []manifest.Section
	var open func(to []addLine) error
	open = func(to []addLine) error {
		if len(to) == len(p.sections) {
			return p.fill(ctx, db, to)
		}
		s, err := h.Folder.WriteSection(p.sections[len(to)], func(add addLine) error { return open(append(to, add)) })
		if err != nil {
			return err
		}
		written = append(written, s)
		// Outside the snapshot, so that it outlives a publication that fails.
		return sections.Remember(ctx, h.Pool, s, inputs)
	}
	if err := open(nil); err != nil {
		return nil, fmt.Errorf("write %s: %w", strings.Join(p.sections, " and "), err)
	}
	return written, nil
}

// program names this build, since another may write the same rows with more fields.
func program() string {
	info, _ := debug.ReadBuildInfo()
	return fmt.Sprint(info)
}
