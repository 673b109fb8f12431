package capacity_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/pipeline/migrations"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

const mib capacity.Size = 1 << 20

func TestMain(m *testing.M) { os.Exit(Run(m)) }

func newGate(t *testing.T) *capacity.Gate {
	return &capacity.Gate{Pool: Connect(t, DatabaseURL(t), migrations.Schema), Log: Logger(t), Stages: []string{"derive"}}
}

// measure returns the gate's only budget.
func measure(t *testing.T, gate *capacity.Gate) capacity.Budget {
	t.Helper()
	state, err := gate.Measure(t.Context())
	if Must(t, err); len(state.Budgets) != 1 || state.Closed != state.Budgets[0].Closed {
		t.Fatalf("got %+v", state)
	}
	return state.Budgets[0]
}

func TestSourceBudgetReopensOnlyWithRoomToSpare(t *testing.T) {
	ctx, gate := Context(t), newGate(t)
	var stored capacity.Size
	gate.Count = func(context.Context, postgres.DB, string) (int64, int64, error) {
		return int64(stored), int64(stored), nil
	}
	Must(t, gate.Set(ctx, capacity.Limits{Sources: map[string]capacity.Size{"osv": 100 * mib}}))
	for _, step := range []struct {
		stored capacity.Size
		closed bool
	}{{89, false}, {90, true}, {85, true}, {84, false}, {89, false}, {95, true}} {
		Must(t, gate.Stored(ctx, "osv", max(step.stored*mib-stored, 0)))
		stored = step.stored * mib
		// Another process, which was given no budget.
		err := (&capacity.Gate{Pool: gate.Pool, Count: gate.Count}).Enter(ctx)
		if step.closed != errors.Is(err, capacity.ErrPaused) || err != nil && !strings.Contains(err.Error(), "raise --source-budget osv=SIZE") {
			t.Fatalf("at %s: got %v", stored, err)
		}
	}
	Must(t, gate.Set(ctx, capacity.Limits{Sources: map[string]capacity.Size{"osv": 106 * mib}}))
	Must(t, gate.Check(ctx))
	for source, want := range map[string]bool{"osv": false, "kev": true} {
		if fits, err := gate.Fits(ctx, source, mib); fits != want || err != nil {
			t.Errorf("1 MiB of %s fits: %v, %v", source, fits, err)
		}
	}
}

func TestSpaceIsFreeOnceVacuumed(t *testing.T) {
	for name, width := range map[string]string{"in the heap": "500", "in TOAST": "20000"} {
		t.Run(name, func(t *testing.T) {
			ctx, gate := Context(t), newGate(t)
			Must(t, gate.Set(ctx, capacity.Limits{Database: new(100 * mib)}))
			empty := measure(t, gate).Used
			fill := func(first, last string) {
				Exec(t, gate.Pool, `INSERT INTO bulk SELECT n, repeat('x', `+width+`) FROM generate_series(`+first+`, `+last+` / `+width+`) n; SELECT pg_stat_force_next_flush()`)
			}
			Exec(t, gate.Pool, `CREATE TABLE bulk (n integer, body text) WITH (autovacuum_enabled = off); ALTER TABLE bulk ALTER body SET STORAGE EXTERNAL`)
			fill("1", "8000000")
			Exec(t, gate.Pool, `VACUUM ANALYZE bulk`)
			if used := measure(t, gate).Used; used < empty+7*mib {
				t.Fatalf("8 MB of live rows took the use from %s to %s", empty, used)
			}
			Must(t, gate.Set(ctx, capacity.Limits{Database: new(empty + 7*mib)}))

			// The last row stays, so no file can shrink.
			Exec(t, gate.Pool, `DELETE FROM bulk WHERE n < (SELECT max(n) FROM bulk); SELECT pg_stat_force_next_flush()`)
			if b := measure(t, gate); !b.Closed {
				t.Fatalf("dead rows count as free: %+v", b)
			}
			Eventually(t, "the gate to open", func() bool { return (&capacity.Gate{Pool: gate.Pool}).Enter(ctx) == nil })
			if size := Value[capacity.Size](t, gate.Pool, `SELECT pg_table_size('bulk')`); size < 7*mib {
				t.Fatalf("the table shrank to %s, so nothing was shown", size)
			}

			fill("0", "7500000")
			Eventually(t, "the gate to close as the space is used again", func() bool { return measure(t, gate).Closed })
			Exec(t, gate.Pool, `SELECT pg_stat_reset()`)
			if b := measure(t, gate); !b.Closed {
				t.Errorf("lost statistics count as free space: %+v", b)
			}
		})
	}
}

func TestBacklogHoldsHeadroomUntilItDrains(t *testing.T) {
	ctx, gate := Context(t), newGate(t)
	Must(t, gate.Set(ctx, capacity.Limits{Database: new(100 * mib)}))
	Exec(t, gate.Pool, `INSERT INTO streams VALUES ('raw', 'e', 1); INSERT INTO checkpoints VALUES ('derive', 'raw', 0, 'e', 0)`)
	Must(t, pgx.BeginFunc(ctx, gate.Pool, func(tx pgx.Tx) error { return gate.Reserve(ctx, tx, 90*mib) }))
	if b, err := measure(t, gate), gate.Check(ctx); b.Closed || b.Headroom != 0 || !errors.Is(err, capacity.ErrPaused) {
		t.Fatalf("got %+v, %v", b, err)
	}
	Exec(t, gate.Pool, `UPDATE checkpoints SET seq = 1`)
	if b := measure(t, gate); b.Reserved != 10*mib || Value[int](t, gate.Pool, `SELECT count(*) FROM reservations`) != 0 {
		t.Errorf("got %+v", b)
	}
}

func TestDiskCountsWhileItIsWatched(t *testing.T) {
	ctx, gate := Context(t), newGate(t)
	gate.Folders = []string{t.TempDir(), t.TempDir(), "/no/such/folder"}
	disk := measure(t, gate)
	Must(t, gate.Set(ctx, capacity.Limits{DiskReserve: &disk.Limit}))
	elsewhere := &capacity.Gate{Pool: gate.Pool}
	if err := elsewhere.Enter(ctx); disk.Closed || !errors.Is(err, capacity.ErrPaused) || !strings.Contains(err.Error(), gate.Folders[0]) {
		t.Fatalf("got %+v, and then %v", disk, err)
	}
	Exec(t, gate.Pool, `UPDATE budgets SET expires_at = now()`)
	Must(t, elsewhere.Enter(ctx))
	Must(t, gate.Set(ctx, capacity.Limits{DiskReserve: new(capacity.Size(0))}))
	Must(t, gate.Enter(ctx))
}

func TestTheWatchSkipsMeasuringOnlyWhileNothingMoves(t *testing.T) {
	ctx, gate := Context(t), newGate(t)
	expect := func(step string, last capacity.State, want bool) {
		t.Helper()
		if got := gate.Calm(ctx, last); got != want {
			t.Errorf("%s: calm is %t", step, got)
		}
	}
	expect("at rest", capacity.State{}, true)
	expect("closed when last measured", capacity.State{Closed: true}, false)
	Exec(t, gate.Pool, `INSERT INTO reservations (size) VALUES (1)`)
	expect("a backlog", capacity.State{}, false)
	Exec(t, gate.Pool, `DELETE FROM reservations; INSERT INTO budgets (kind, name, size, closed) VALUES ('database', '', 1, true)`)
	expect("closed by another process", capacity.State{}, false)

	Exec(t, gate.Pool, `DELETE FROM budgets`)
	gate.Folders = []string{t.TempDir()}
	expect("a disk not yet measured", capacity.State{}, false)
	disk := measure(t, gate)
	disk.Headroom = 100 * disk.Limit // whatever else writes to it
	expect("a disk with room", capacity.State{Budgets: []capacity.Budget{disk}}, true)
	disk.Used -= 3 * disk.Limit
	expect("a disk that has filled", capacity.State{Budgets: []capacity.Budget{disk}}, false)
}
