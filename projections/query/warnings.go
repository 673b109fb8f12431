package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/seeds"
	"github.com/vulnstream/vulnstream/schema/coverage"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/schema/vex"
)

// Warnings says why an answer from this snapshot may lack something.
func (s Snapshot) Warnings(ctx context.Context) ([]string, error) {
	_, warnings, err := s.standing(ctx)
	return warnings, err
}

// WarningsOn also names the products' ecosystems of which nothing is known.
func (s Snapshot) WarningsOn(ctx context.Context, products []product.Key) ([]string, error) {
	warnings, err := s.Warnings(ctx)
	if err != nil || len(products) == 0 {
		return warnings, err
	}
	tallies, err := s.shared().coverage.get(ctx, s.readCoverage)
	dealtWith := map[string]bool{"": true}
	for _, key := range products {
		ecosystem := key.Ecosystem()
		if !dealtWith[ecosystem] && !slices.ContainsFunc(tallies, func(t coverage.Tally) bool { return t.Ecosystem == ecosystem }) {
			warnings = append(warnings, text.Line("no vulnerability database has been ingested for "+ecosystem))
		}
		dealtWith[ecosystem] = true
	}
	return warnings, err
}

type standing struct{ completed, warnings []string }

func (s Snapshot) standing(ctx context.Context) (completed, warnings []string, err error) {
	held, err := s.shared().standing.get(ctx, func(ctx context.Context) (read standing, err error) {
		read.completed, read.warnings, err = s.readStanding(ctx)
		return read, err
	})
	return slices.Clone(held.completed), slices.Clone(held.warnings), err
}

func (s Snapshot) readStanding(ctx context.Context) (completed, warnings []string, err error) {
	sources, err := s.sources(ctx)
	if err != nil {
		return nil, nil, err
	}
	// Submissions alone leave a hub empty.
	sources = slices.DeleteFunc(sources, func(source SourceStatus) bool { return source.Source == vex.SubmissionSource })
	for _, source := range sources {
		if !source.LastCompleted.IsZero() {
			completed = append(completed, source.Source)
		}
	}
	if warnings, err = s.warningsOf(ctx, sources); err != nil {
		return nil, nil, err
	}
	gate, err := capacity.Read(ctx, s)
	if gate.Closed {
		warnings = append(warnings, text.Line("newer advisories may be missing, since "+gate.Err().Error()))
	}
	return completed, warnings, err
}

func (s Snapshot) warningsOf(ctx context.Context, sources []SourceStatus) ([]string, error) {
	doubts, err := documents.Doubts(ctx, s)
	if err != nil {
		return nil, err
	}
	warnings, err := postgres.Select(ctx, s, pgx.RowTo[string], `
		SELECT format('source %s has documents that could not be read (%s); see refusals', source, count(*))
		FROM refusals, LATERAL (SELECT source FROM records WHERE row = record OFFSET 0) r
		WHERE statement = '' GROUP BY source ORDER BY source`)
	if err != nil {
		return nil, err
	}
	if len(sources) == 0 {
		warnings = append(warnings, "the hub is empty: nothing has been ingested")
	}
	for _, source := range sources {
		if source.LastError != "" || source.LastCompleted.IsZero() {
			warnings = append(warnings, fmt.Sprintf("source %s may be incomplete: %s", source.Source, cmp.Or(source.LastError, "no pass has completed yet")))
		}
		var unfinished []string
		for _, doubt := range doubts {
			if doubt.Source == source.Source && doubt.Caveat == coverage.Unfinished && doubt.Ecosystem != "" {
				unfinished = append(unfinished, doubt.Scope)
			}
		}
		if len(unfinished) > 0 {
			warnings = append(warnings, text.Clip(fmt.Sprintf("source %s has read only part of: %s", source.Source, strings.Join(unfinished, ", ")), 200))
		}
	}
	if half, err := seeds.Unfinished(ctx, s); err != nil {
		return nil, err
	} else if !half.IsZero() {
		warnings = append(warnings, fmt.Sprintf("the import of the seed %s has not finished", half))
	}
	pending, err := s.pending(ctx)
	return append(warnings, pending...), err
}

func (s Snapshot) pending(ctx context.Context) (warnings []string, err error) {
	backlog, err := s.Backlog(ctx)
	if backlog > 0 {
		warnings = append(warnings, fmt.Sprintf("%d events have not been applied yet", backlog))
	}
	return warnings, err
}
