package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/feeds"
	"github.com/vulnstream/vulnstream/projections/tallies"
	"github.com/vulnstream/vulnstream/schema/record"
)

// Health is how a source stands.
type Health string

// The kinds of health.
const (
	Healthy Health = "healthy"
	// Ingesting: a pass is running.
	Ingesting Health = "ingesting"
	// Empty: its passes complete, and no record is in force.
	Empty Health = "empty"
	// Stalled: it has completed before, and is now failing or overdue.
	Stalled        Health = "stalled"
	NeverCompleted Health = "never-completed"
)

// overdueAfter is how many intervals may pass without a completed pass.
const overdueAfter = 3

// SourceStatus is one source that has been read or scheduled.
type SourceStatus struct {
	Source string `json:"source"`
	Health Health `json:"health"`
	// LastError says what is wrong, until a pass completes.
	LastError     string    `json:"lastError,omitempty"`
	LastCompleted time.Time `json:"lastCompletedAt,omitzero"`
	// NextRun is absent for a source that is only read from files.
	NextRun time.Time `json:"nextRunAt,omitzero"`
	// Withheld says why its last pass did not remove absent records.
	Withheld string `json:"removalsWithheld,omitempty"`
	// Records counts those with a document in force.
	Records        int64                `json:"records"`
	Refusals       int64                `json:"refusals"`
	LastGeneration documents.Generation `json:"lastGeneration,omitzero"`
}

// sources returns every source, in order and without its counts, so none is Empty.
func (s Snapshot) sources(ctx context.Context) ([]SourceStatus, error) {
	standings, err := documents.Standings(ctx, s)
	if err != nil {
		return nil, err
	}
	schedules, err := feeds.Schedules(ctx, s)
	if err != nil {
		return nil, err
	}
	all := map[string]*SourceStatus{}
	every := map[string]time.Duration{}
	for _, schedule := range schedules {
		all[schedule.Source], every[schedule.Source] = &SourceStatus{Source: schedule.Source, NextRun: schedule.Next.UTC()}, schedule.Every
	}
	running := map[string]bool{}
	// Standings come oldest first. A feed's pass settles any trouble with files
	// before it, but no file settles trouble with the feed.
	for _, o := range standings {
		status := cmp.Or(all[o.Last.Source], &SourceStatus{Source: o.Last.Source})
		all[status.Source] = status
		if o.Completed.After(status.LastCompleted) {
			status.LastCompleted = o.Completed
		}
		trouble := o.Trouble
		if interval := every[status.Source]; o.Last.Origin == record.Connector && interval > 0 && o.SinceCompleted > overdueAfter*interval {
			trouble = cmp.Or(trouble, fmt.Sprintf("no pass has completed for %s, and one is due every %s", o.SinceCompleted.Round(time.Second), interval))
		}
		if o.Last.Origin == record.Connector {
			status.LastError, status.Withheld = trouble, o.Last.Withheld
		} else {
			status.LastError, status.Withheld = cmp.Or(trouble, status.LastError), cmp.Or(o.Last.Withheld, status.Withheld)
		}
		status.LastGeneration, running[status.Source] = o.Last, o.Alive
	}

	var sources []SourceStatus
	for _, name := range slices.Sorted(maps.Keys(all)) {
		status := all[name]
		switch {
		case running[name]:
			status.Health = Ingesting
		case status.LastCompleted.IsZero():
			status.Health = NeverCompleted
		case status.LastError != "":
			status.Health = Stalled
		default:
			status.Health = Healthy
		}
		sources = append(sources, *status)
	}
	return sources, nil
}

// Sources returns every source with its counts.
func (s Snapshot) Sources(ctx context.Context) ([]SourceStatus, error) {
	sources, err := s.sources(ctx)
	if err != nil {
		return nil, err
	}
	counts, err := tallies.Read(ctx, s)
	if err != nil {
		return nil, err
	}
	for i := range sources {
		source := &sources[i]
		source.Records = counts[tallies.InForce(source.Source)]
		var observed int64
		if err := s.QueryRow(ctx, `
			SELECT count(*), (SELECT count(*) FROM refusals f WHERE (SELECT source FROM records WHERE row = f.record) = $1)
			FROM records WHERE source = $1`, source.Source,
		).Scan(&observed, &source.Refusals); err != nil {
			return nil, err
		}
		if source.Health == Healthy && observed > counts[tallies.Derived(source.Source)] {
			source.Health = Ingesting
		} else if source.Health == Healthy && source.Records == 0 {
			source.Health = Empty
		}
	}
	return sources, nil
}

// RequireSource returns ErrNotFound unless a source, or one of a kind, has ever been read.
func (s Snapshot) RequireSource(ctx context.Context, name string) error {
	var known bool
	err := s.QueryRow(ctx, `SELECT EXISTS (SELECT FROM generations WHERE source = $1 OR starts_with(source, $1 || ':'))`, name).Scan(&known)
	if err == nil && !known {
		return missing(fmt.Sprintf("no source named %q has been ingested", name))
	}
	return err
}
