// Package query answers questions from one snapshot of the hub's tables.
package query

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/projections/settings"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// ErrRebuilding means that the derived tables are not whole, so any answer could be a wrong "clean".
var ErrRebuilding = errors.New("the hub is rebuilding, and has no whole answer until it is done")

// Snapshot is the hub at one moment. It serves one goroutine.
type Snapshot struct {
	postgres.DB
	// Only a lookup's snapshot has these.
	at   time.Time
	memo *memo
}

// Read runs read on a snapshot in which the derived tables are whole, or
// returns ErrRebuilding or migrations.ErrLost.
func Read(ctx context.Context, pool *pgxpool.Pool, read func(Snapshot) error) error {
	return postgres.Snapshot(ctx, pool, func(tx pgx.Tx) error {
		s := Snapshot{DB: tx}
		if err := migrations.PinDerived(ctx, tx); err != nil {
			return err
		}
		if err := s.whole(ctx); err != nil {
			return err
		}
		return read(s)
	})
}

// whole returns ErrRebuilding or migrations.ErrLost unless the derived tables are whole.
func (s Snapshot) whole(ctx context.Context) error {
	_, err := s.shared().whole.get(ctx, func(ctx context.Context) (none struct{}, err error) {
		if err := migrations.CheckDerived(ctx, s); err != nil {
			return none, err
		}
		rebuild, err := settings.UnfinishedRebuild(ctx, s)
		if rebuild != 0 {
			err = ErrRebuilding
		}
		return none, err
	})
	return err
}

// Get is Read for a query that has a result.
func Get[T any](ctx context.Context, pool *pgxpool.Pool, read func(Snapshot) (T, error)) (result T, err error) {
	err = Read(ctx, pool, func(s Snapshot) (err error) {
		result, err = read(s)
		return err
	})
	return result, err
}

func snapshot(ctx context.Context, pool *pgxpool.Pool, read func(s Snapshot, rebuilding bool) error) error {
	return postgres.Snapshot(ctx, pool, func(tx pgx.Tx) error {
		if err := migrations.PinDerived(ctx, tx); err != nil {
			return err
		}
		rebuild, err := settings.UnfinishedRebuild(ctx, tx)
		if err != nil {
			return err
		}
		return read(Snapshot{DB: tx}, rebuild != 0)
	})
}

// ErrBacklog means that an answer needs the pipeline to have drained.
var ErrBacklog = errors.New("events are in flight")

// Drained returns ErrBacklog unless all that was observed has become facts and linksets.
func (s Snapshot) Drained(ctx context.Context) error {
	if backlog, err := s.Backlog(ctx); err != nil || backlog > 0 {
		return cmp.Or(err, ErrBacklog)
	}
	return nil
}

// Backlog returns how many events are on their way to becoming facts and linksets.
func (s Snapshot) Backlog(ctx context.Context) (uint64, error) {
	return s.shared().backlog.get(ctx, s.readBacklog)
}

func (s Snapshot) readBacklog(ctx context.Context) (events uint64, err error) {
	lags, err := pipeline.Lags(ctx, s)
	for _, lag := range lags {
		if lag.Stream != topology.Consensus.Name {
			events += lag.Events
		}
	}
	return events, err
}
