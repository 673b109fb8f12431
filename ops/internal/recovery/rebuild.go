package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/projections/settings"
	"github.com/vulnstream/vulnstream/schema/canonical"
)

// Rebuilt is the result of Rebuild. Its digests include history.
type Rebuilt struct {
	Observations int64 `json:"observations"`
	// Resumed is set if an earlier command had started it.
	Resumed bool `json:"resumed,omitzero"`
	// Before is absent if the derived state was unfinished or could not be read, or
	// more was observed meanwhile.
	Before canonical.Digest `json:"before,omitzero"`
	After  canonical.Digest `json:"after"`
	// ObservedMeanwhile counts the observations that came after the first digest.
	ObservedMeanwhile int64 `json:"observedMeanwhile,omitzero"`
}

// Rebuild drops all derived state and derives it again from the documents and
// observations. Every stream starts a new epoch. It goes on with a rebuild that
// is unfinished, unless restart is set or its tables have been lost.
func Rebuild(ctx context.Context, hub *app.Hub, restart bool) (result Rebuilt, err error) {
	r, err := hub.Runner(ctx, true)
	if err != nil {
		return result, err
	}
	err = r.Hold(ctx, app.RebuildJob, func(ctx context.Context, _ lease.Held) error {
		last, err := settings.LastRebuild(ctx, hub.Pool)
		if err != nil {
			return err
		}
		lost := migrations.CheckDerived(ctx, hub.Pool)
		if lost != nil && !errors.Is(lost, migrations.ErrLost) {
			return lost
		}
		resumed := last.Number > 0 && !last.Finished && !restart && lost == nil
		if resumed {
			hub.Log.Info("going on with an unfinished rebuild", "started", last.Started)
		} else if err := begin(ctx, hub, last); err != nil {
			return err
		}
		result, err = Finish(ctx, hub)
		result.Resumed = resumed
		return err
	})
	return result, err
}

func begin(ctx context.Context, hub *app.Hub, last settings.Rebuild) error {
	before := last.Before
	both, reading := errgroup.WithContext(ctx)
	both.Go(func() error { return checkDocuments(reading, hub) })
	if last.Number == 0 || last.Finished {
		both.Go(func() error {
			before = measureBefore(reading, hub)
			return nil
		})
	}
	if err := both.Wait(); err != nil {
		return err
	}
	if err := settings.CheckFormatVersions(ctx, hub.Pool, hub.Formats); err != nil {
		return err
	}
	return StartOver(ctx, hub, before, nil)
}

func checkDocuments(ctx context.Context, hub *app.Hub) error {
	hub.Log.Info("checking the documents")
	var damaged []canonical.Digest
	_, err := documents.Check(ctx, hub.Pool, func(d canonical.Digest) { damaged = append(damaged, d) })
	if err == nil && len(damaged) > 0 {
		return fmt.Errorf("nothing was dropped, because document %s is damaged or missing: restore the database from a backup", damaged[0])
	}
	return err
}

// measureBefore does not drain the old state first, and returns zero if it is
// unfinished or unreadable: it may be damaged, which is what a rebuild is for.
func measureBefore(ctx context.Context, hub *app.Hub) settings.Measure {
	hub.Log.Info("taking the digest to compare with")
	before, err := query.Get(ctx, hub.Pool, func(s query.Snapshot) (settings.Measure, error) { return s.Measure(ctx) })
	if err != nil && ctx.Err() == nil {
		hub.Log.Warn("there is no digest to compare with", "because", err)
	}
	return before
}

// StartOver runs first, if it is set, then drops the derived state, starts new
// epochs and queues every observation, all in one transaction that no worker
// overlaps. From then on the rebuild is an ordinary backlog, which any later
// process will finish, and compare with what is expected unless that is zero.
func StartOver(ctx context.Context, hub *app.Hub, expected settings.Measure, first func(context.Context, pgx.Tx) error) error {
	r, err := hub.Runner(ctx, true)
	if err != nil {
		return err
	}
	return r.Exclusively(ctx, app.Jobs(), func(ctx context.Context, tx pgx.Tx, out *outbox.Batch) error {
		for _, step := range []func(context.Context, pgx.Tx) error{first, migrations.DropDerived, outbox.Clear, settings.StartRebuild} {
			if step == nil {
				continue
			}
			if err := step(ctx, tx); err != nil {
				return err
			}
		}
		if err := settings.ExpectOfRebuild(ctx, tx, expected); err != nil {
			return err
		}
		return hub.Connector(r).AnnounceAll(ctx, tx, out)
	})
}

// Finish sees through what StartOver began, and compares the digests.
func Finish(ctx context.Context, hub *app.Hub) (result Rebuilt, err error) {
	if err := hub.Assist(ctx, nil); err != nil {
		return result, err
	}
	hub.Log.Info("everything is derived; taking the digest")
	var last settings.Rebuild
	if err := hub.Read(ctx, func(s query.Snapshot) (err error) {
		last, err = hub.MeasureRebuild(ctx, s)
		return err
	}); err != nil {
		return result, err
	}
	result = Rebuilt{Observations: last.After.Observations, After: last.After.Digest}
	if last.Comparable() {
		result.Before = last.Before.Digest
	} else if !last.Before.Digest.IsZero() {
		result.ObservedMeanwhile = last.After.Observations - last.Before.Observations
	}
	return result, nil
}
