package query

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/pipeline/consumers"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/catalogue"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/settings"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/schema/vex"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Status is the state of the hub at one moment.
type Status struct {
	// Ready is set once a completed generation has ingested a document and been projected.
	Ready      bool `json:"ready"`
	Rebuilding bool `json:"rebuilding"`
	// Rebuild is the last one, with its digests.
	Rebuild   settings.Rebuild   `json:"lastRebuild,omitzero"`
	Totals    Totals             `json:"totals"`
	Sources   []SourceStatus     `json:"sources"`
	Stages    []StageStatus      `json:"stages"`
	Streams   []StreamStatus     `json:"streams"`
	Consumers []streams.Consumer `json:"consumers"`
	Workers   []lease.Presence   `json:"workers"`
	Capacity  capacity.State     `json:"capacity"`
	Corpus    catalogue.Entry    `json:"corpus,omitzero"`
	// ReadStatus leaves these two out, since they are of the tenants' database.
	Findings        *watched.Status `json:"findings,omitzero" doc:"Absent unless there is a tenant."`
	FindingsUnknown bool            `json:"findingsUnknown,omitzero" doc:"The tenants' database could not be read."`
}

// StageStatus is a stage's lag on one input.
type StageStatus struct {
	Stage      string  `json:"stage"`
	Stream     string  `json:"stream"`
	LagEvents  uint64  `json:"lagEvents"`
	LagSeconds float64 `json:"lagSeconds"`
}

// StreamStatus is one stream's head.
type StreamStatus struct {
	Stream string           `json:"stream"`
	Head   streams.Position `json:"head"`
	// Unrelayed counts the events that JetStream lacks. It is null if NATS was not reached.
	Unrelayed *uint64 `json:"unrelayed"`
}

// ReadStatus returns all of the status that the database knows. It answers
// during a rebuild too.
func ReadStatus(ctx context.Context, pool *pgxpool.Pool) (status Status, err error) {
	err = snapshot(ctx, pool, func(s Snapshot, rebuilding bool) (err error) {
		status.Rebuilding = rebuilding
		if status.Rebuild, err = settings.LastRebuild(ctx, s); err != nil {
			return err
		}
		if status.Totals, err = s.Totals(ctx); err != nil {
			return err
		}
		if !rebuilding {
			if status.Ready, err = s.Ready(ctx); err != nil {
				return err
			}
		}
		if status.Sources, err = s.Sources(ctx); err != nil {
			return err
		}
		if err := s.flow(ctx, &status); err != nil {
			return err
		}
		if status.Consumers, err = consumers.List(ctx, s); err != nil {
			return err
		}
		if status.Workers, err = lease.Live(ctx, s); err != nil {
			return err
		}
		if status.Capacity, err = capacity.Read(ctx, s); err != nil {
			return err
		}
		status.Corpus, err = catalogue.Latest(ctx, s)
		return err
	})
	return status, err
}

// Ready reports whether all that was observed up to the first completed generation has become facts.
// A submission is no such generation.
func (s Snapshot) Ready(ctx context.Context) (ready bool, err error) {
	lags, err := pipeline.Lags(ctx, s)
	if err != nil {
		return false, err
	}
	drained := func(stream streams.Stream) bool {
		return slices.ContainsFunc(lags, func(lag pipeline.Lag) bool { return lag.Stream == stream.Name }) &&
			!slices.ContainsFunc(lags, func(lag pipeline.Lag) bool { return lag.Stream == stream.Name && lag.Events > 0 })
	}
	// An observation commits with its event, so with none in flight there is no need to read the generation.
	err = s.QueryRow(ctx, `
		SELECT first IS NOT NULL AND NOT EXISTS (SELECT FROM emptied_tables) AND ($3 OR NOT EXISTS (
		    SELECT FROM observations o LEFT JOIN advisories a USING (record)
		    WHERE o.generation <= first AND o.id > coalesce(a.observation, 0)))
		FROM (SELECT min(id) AS first FROM generations WHERE state = $1 AND source <> $2) completed`,
		documents.Completed, vex.SubmissionSource, drained(topology.Raw) && drained(topology.Claims)).Scan(&ready)
	return ready, err
}

// flow adds the streams and their consumers, in the order of flow.
func (s Snapshot) flow(ctx context.Context, status *Status) error {
	lags, err := pipeline.Lags(ctx, s)
	if err != nil {
		return err
	}
	for _, stream := range topology.All() {
		head, err := outbox.Head(ctx, s, stream.Name)
		if err != nil {
			return err
		}
		status.Streams = append(status.Streams, StreamStatus{Stream: stream.Name, Head: head})
		for _, lag := range slices.DeleteFunc(slices.Clone(lags), func(lag pipeline.Lag) bool { return lag.Stream != stream.Name }) {
			status.Stages = append(status.Stages, StageStatus{Stage: lag.Stage, Stream: lag.Stream, LagEvents: lag.Events, LagSeconds: lag.Age.Seconds()})
		}
	}
	return nil
}
