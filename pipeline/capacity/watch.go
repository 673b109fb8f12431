package capacity

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/sourcegraph/conc"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

const (
	measureEvery = 2 * time.Second
	// calmEvery is the time between measurements while nothing moves. Each renews the disks' rows.
	calmEvery = diskLifetime / 3
	// calmPart is how far a disk's use may drift meanwhile: one part in so many of its headroom.
	calmPart = 100
	// relieveEvery is the least time between searches for freed space, while the gate is closed.
	relieveEvery = 10 * time.Second
	// recountEvery is how often the sources are counted while it is open.
	recountEvery = time.Hour
)

// Watch measures until ctx ends, and logs when the gate closes and opens.
func (g *Gate) Watch(ctx context.Context) error {
	var upkeep conc.WaitGroup // apart, since a vacuum may take long
	defer upkeep.Wait()
	chores := make(chan State)
	upkeep.Go(func() { g.keepUp(ctx, chores) })
	var last State
	for measured := (time.Time{}); ; {
		if time.Since(measured) >= calmEvery || !g.calm(ctx, last) {
			state, err := g.Measure(ctx)
			switch {
			case err != nil:
				g.Log.Debug("capacity was not measured", "error", err) // the roles report a database that is away
			case state.Closed && !last.Closed:
				g.Log.Warn("intake is paused", "reason", state.Reason, "remedy", state.Remedy)
			case !state.Closed && last.Closed:
				g.Log.Info("intake goes on")
			}
			if err == nil {
				last, measured = state, time.Now()
			}
		}
		if err := sleep(ctx, measureEvery); err != nil {
			return err
		}
		if last.Closed || time.Since(time.Unix(g.relieved.Load(), 0)) > recountEvery {
			select {
			case chores <- last:
			default:
			}
		}
	}
}

// calm reports whether the gate is open and a measurement would find about what the last did.
// It writes nothing. Intake does not rely on it, but measures for itself.
func (g *Gate) calm(ctx context.Context, last State) bool {
	disks, err := g.disks()
	if err != nil || last.Closed {
		return false
	}
	for _, disk := range disks {
		i := slices.IndexFunc(last.Budgets, disk.is)
		if i < 0 || max(disk.Used-last.Budgets[i].Used, last.Budgets[i].Used-disk.Used) > last.Budgets[i].Headroom/calmPart {
			return false
		}
	}
	var stirred bool
	err = g.Pool.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM reservations)
		    OR EXISTS (SELECT FROM budgets WHERE closed AND (expires_at IS NULL OR expires_at > clock_timestamp()))`, postgres.PlanOnce).Scan(&stirred)
	return err == nil && !stirred
}

func (g *Gate) keepUp(ctx context.Context, chores <-chan State) {
	for pause := time.Duration(0); sleep(ctx, pause) == nil; {
		select {
		case state := <-chores:
			began := time.Now()
			if err := g.relieve(ctx, state); err != nil && state.Closed && ctx.Err() == nil {
				g.Log.Warn("freed space was not looked for", "error", err)
			}
			pause = 20 * time.Since(began) // so that a large hub spends little of its time on this
		case <-ctx.Done():
		}
	}
}

// relieve makes what has been deleted count as free.
func (g *Gate) relieve(ctx context.Context, state State) error {
	if !due(&g.relieved, relieveEvery) {
		return nil
	}
	for _, b := range state.Budgets {
		var err error
		if b.Kind == Source {
			err = g.recount(ctx, b.Name)
		} else if b.Kind == Database && b.Closed {
			err = g.vacuum(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// vacuum does not leave to autovacuum the tables with dead rows or no statistics:
// with intake paused, they might never reach its thresholds.
func (g *Gate) vacuum(ctx context.Context) error {
	tables, err := postgres.Select(ctx, g.Pool, pgx.RowTo[string], `
		SELECT relid::regclass::text FROM pg_stat_user_tables
		WHERE schemaname = current_schema() AND pg_table_size(relid) > 256 * 1024
		  AND (n_dead_tup > n_live_tup / 50 OR vacuum_count + autovacuum_count = 0 OR analyze_count + autoanalyze_count = 0)`)
	for _, table := range tables {
		if _, err := g.Pool.Exec(ctx, `VACUUM (ANALYZE, SKIP_LOCKED) `+table); err != nil {
			return err
		}
	}
	return err
}
