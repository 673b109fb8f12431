package publication

import (
	"bytes"
	"context"
	"slices"

	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/linkset"
	"github.com/vulnstream/vulnstream/schema/manifest"
)

// factRows fills matcher-rows and consensus-inputs. The lines of both start
// with their issue, so only one issue's facts are held at a time.
func factRows(ctx context.Context, db query.Snapshot, to []addLine) error {
	issue := issueRows{addStatement: to[0], addLinkset: to[1]}
	if err := facts.EachStatement(ctx, db, issue.add); err != nil {
		return err
	}
	return issue.flush()
}

// issueRows gathers the facts of one issue after another.
type issueRows struct {
	addStatement, addLinkset addLine

	// text holds the lines, and is kept for its memory.
	text      []byte
	lines     [][]byte
	members   []linkset.Member
	revisions []manifest.Revision
}

func (r *issueRows) add(s *fact.Statement) error {
	if len(r.members) > 0 && r.members[0].Issue() != s.Issue() {
		if err := r.flush(); err != nil {
			return err
		}
	}
	revision := s.Revision(s.ID)
	start := len(r.text)
	r.text = fact.AddStatement(canonical.Open(r.text), s).Close()
	r.lines = append(r.lines, r.text[start:])
	r.members = append(r.members, linkset.Member{Fact: s.Fact, Revision: revision})
	r.revisions = append(r.revisions, manifest.Revision{ID: s.ID, Revision: revision})
	return nil
}

func (r *issueRows) flush() error {
	if len(r.members) == 0 {
		return nil
	}
	slices.SortFunc(r.lines, bytes.Compare)
	for _, line := range r.lines {
		if err := r.addStatement(line); err != nil {
			return err
		}
	}
	slices.SortFunc(r.revisions, func(a, b manifest.Revision) int { return a.ID.Compare(b.ID) })
	issue := r.members[0].Issue()
	row := manifest.Linkset{
		Product: issue.Product, Vulnerability: issue.Vulnerability, IssueKey: issue.Key(),
		Summary: linkset.Summarise(r.members), Facts: r.revisions,
	}
	line := row.AppendJSON(r.text[:0])
	r.text, r.lines, r.members, r.revisions = line[:0], r.lines[:0], r.members[:0], r.revisions[:0]
	return r.addLinkset(line)
}

// advisoryRows fills advisory-metadata and reachability-sinks.
func advisoryRows(ctx context.Context, db query.Snapshot, to []addLine) error {
	addMetadata, addSinks := to[0], to[1]
	var line []byte
	return advisories.EachPublished(ctx, db, func(a manifest.Advisory) error {
		line = a.AppendJSON(line[:0])
		if err := addMetadata(line); err != nil || a.Withdrawn || len(a.Symbols) == 0 {
			return err
		}
		return addSinks(canonical.Encode(manifest.Sinks{Record: a.Record, Vulnerabilities: a.Vulnerabilities, Symbols: a.Symbols}))
	})
}

// exploitRows fills exploit-evidence.
func exploitRows(ctx context.Context, db query.Snapshot, to []addLine) error {
	return db.EachExploitation(ctx, func(e manifest.Exploitation) error { return to[0](canonical.Encode(e)) })
}
