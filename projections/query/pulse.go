package query

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/pipeline/consumers"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/catalogue"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/projections/settings"
	"github.com/vulnstream/vulnstream/streams"
)

// Pulse is the part of the hub's state that is cheap enough to read every few seconds.
type Pulse struct {
	// At is by the database's clock.
	At         time.Time `json:"at"`
	Rebuilding bool      `json:"rebuilding"`
	// Lost is set if a derived table was emptied or dropped, so that the hub needs a rebuild.
	Lost bool `json:"lost"`
	// Partitions is how many leases each stage that derives has.
	Partitions int `json:"partitions"`
	// ReadPulse leaves Unrelayed null, since only NATS knows it.
	Streams   []StreamStatus     `json:"streams"`
	Stages    []StageStatus      `json:"stages"`
	Workers   []lease.Presence   `json:"workers"`
	Consumers []streams.Consumer `json:"consumers"`
	Sources   []SourcePulse      `json:"sources"`
	Capacity  capacity.State     `json:"capacity"`
	// Publications are the corpora that are kept, the newest first.
	Publications []catalogue.Entry `json:"publications"`
}

// SourcePulse is a SourceStatus without the count of its records, so none is Empty.
type SourcePulse struct {
	Source         string               `json:"source"`
	Health         Health               `json:"health"`
	LastError      string               `json:"lastError,omitempty"`
	LastCompleted  time.Time            `json:"lastCompletedAt,omitzero"`
	NextRun        time.Time            `json:"nextRunAt,omitzero"`
	Withheld       string               `json:"removalsWithheld,omitempty"`
	Refusals       int64                `json:"refusals"`
	LastGeneration documents.Generation `json:"lastGeneration,omitzero"`
}

// ReadPulse reads no table that grows with the hub's knowledge, apart from the
// refusals. It answers during a rebuild too.
func ReadPulse(ctx context.Context, pool *pgxpool.Pool) (p Pulse, err error) {
	err = postgres.Snapshot(ctx, pool, func(tx pgx.Tx) (err error) {
		s := Snapshot{DB: tx}
		if err := s.QueryRow(ctx, `SELECT now(), partitions FROM settings`).Scan(&p.At, &p.Partitions); err != nil {
			return err
		}
		rebuild, err := settings.UnfinishedRebuild(ctx, s)
		if err != nil {
			return err
		}
		p.At, p.Rebuilding = p.At.UTC(), rebuild != 0
		// A rebuild locks the derived tables before the outbox. Taking them in the other order would deadlock with it.
		if err = migrations.CheckDerived(ctx, s); err == nil {
			err = migrations.PinDerived(ctx, tx)
		}
		if p.Lost = errors.Is(err, migrations.ErrLost); err != nil && !p.Lost {
			return err
		}
		var flow Status
		if err := s.flow(ctx, &flow); err != nil {
			return err
		}
		p.Streams, p.Stages = flow.Streams, flow.Stages
		if p.Workers, err = lease.Live(ctx, s); err != nil {
			return err
		}
		if p.Consumers, err = consumers.List(ctx, s); err != nil {
			return err
		}
		if p.Sources, err = s.sourcePulses(ctx, !p.Lost); err != nil {
			return err
		}
		if p.Capacity, err = capacity.Read(ctx, s); err != nil {
			return err
		}
		p.Publications, err = catalogue.Kept(ctx, s)
		return err
	})
	return p, err
}

// ReadFlow reads only a pulse's time, streams and stages, which costs a fraction of the whole.
func ReadFlow(ctx context.Context, pool *pgxpool.Pool) (p Pulse, err error) {
	err = postgres.Snapshot(ctx, pool, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `SELECT now()`).Scan((*column.Time)(&p.At)); err != nil {
			return err
		}
		var flow Status
		err := Snapshot{DB: tx}.flow(ctx, &flow)
		p.Streams, p.Stages = flow.Streams, flow.Stages
		return err
	})
	return p, err
}

func (s Snapshot) sourcePulses(ctx context.Context, countRefusals bool) ([]SourcePulse, error) {
	sources, err := s.sources(ctx)
	if err != nil {
		return nil, err
	}
	refusals := map[string]int64{}
	if countRefusals {
		// The subquery probes records for each refusal, where a join might read them all.
		rows, _ := s.Query(ctx, `SELECT coalesce((SELECT source FROM records WHERE row = record), ''), count(*) FROM refusals GROUP BY 1`) // ForEachRow has the error
		var source string
		var count int64
		if _, err := pgx.ForEachRow(rows, []any{&source, &count}, func() error { refusals[source] = count; return nil }); err != nil {
			return nil, err
		}
	}
	pulses := make([]SourcePulse, len(sources))
	for i, source := range sources {
		pulses[i] = SourcePulse{
			Source: source.Source, Health: source.Health, LastError: source.LastError, LastCompleted: source.LastCompleted, NextRun: source.NextRun,
			Withheld: source.Withheld, Refusals: refusals[source.Source], LastGeneration: source.LastGeneration,
		}
	}
	return pulses, nil
}
