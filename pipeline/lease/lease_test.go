package lease_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
)

func TestMain(m *testing.M) { os.Exit(Run(m)) }

func idle(ctx context.Context, _ lease.Held) error {
	<-ctx.Done()
	return nil
}

func join(t *testing.T, w lease.Worker) (leave func()) {
	return Go(t, func(ctx context.Context) error { return w.Share(ctx, "job", 16, idle) })
}

// awaitShares waits until the live workers, in order of joining, hold so many partitions.
func awaitShares(t *testing.T, w lease.Worker, want ...int) {
	t.Helper()
	Eventually(t, "the partitions are shared out", func() bool {
		live, err := lease.Live(t.Context(), w.Pool)
		Must(t, err)
		return slices.EqualFunc(live, want, func(p lease.Presence, n int) bool { return len(p.Partitions) == n })
	})
}

func TestWorkersShareEvenlyAndStandbysGiveWay(t *testing.T) {
	t.Parallel()
	w := Runner(t, nil).Worker
	standby := w
	standby.Standby = true
	join(t, standby)
	awaitShares(t, w, 16)
	first := join(t, w)
	awaitShares(t, w, 0, 16)
	second := join(t, w)
	awaitShares(t, w, 0, 8, 8)
	third := join(t, w)
	awaitShares(t, w, 0, 6, 5, 5)
	first()
	awaitShares(t, w, 0, 8, 8)
	second()
	third()
	awaitShares(t, w, 16)
}

// frozen returns the lease of a holder that has stopped renewing it.
func frozen(t *testing.T, w lease.Worker) (held lease.Held) {
	var id string
	Must(t, w.Hold(Context(t), "job", func(_ context.Context, h lease.Held) error {
		held, id = h, Value[string](t, w.Pool, `SELECT id FROM workers`)
		return nil
	}))
	Exec(t, w.Pool, `INSERT INTO workers (id, job, process, standby, expires_at) VALUES ($1, 'job', '', false, 'infinity')`, id)
	return held
}

func TestAHolderThatLostItsLeaseCannotCommit(t *testing.T) {
	t.Parallel()
	w := Runner(t, nil).Worker
	old := frozen(t, w)
	fence := func(h lease.Held) error {
		return pgx.BeginFunc(t.Context(), w.Pool, func(tx pgx.Tx) error { return h.Fence(t.Context(), tx) })
	}
	Must(t, fence(old))

	Exec(t, w.Pool, `UPDATE workers SET expires_at = '-infinity'`)
	Must(t, w.Hold(Context(t), "job", func(_ context.Context, successor lease.Held) error { return fence(successor) }))
	if err := fence(old); !errors.Is(err, lease.ErrLost) {
		t.Errorf("the old holder's fence returned %v", err)
	}
}

func TestAHolderFrozenInsideATransactionIsEvicted(t *testing.T) {
	t.Parallel()
	w := Runner(t, nil).Worker
	Exec(t, w.Pool, `CREATE TABLE effects (n integer)`)
	old := frozen(t, w)
	tx, err := w.Pool.Begin(t.Context())
	Must(t, err)
	defer func() { _ = tx.Rollback(t.Context()) }()
	Must(t, old.Fence(t.Context(), tx))
	Exec(t, tx, `INSERT INTO effects VALUES (1)`)

	Exec(t, w.Pool, `UPDATE workers SET expires_at = '-infinity'`)
	Must(t, w.Hold(Context(t), "job", func(context.Context, lease.Held) error { return nil }))
	if err := tx.Commit(t.Context()); err == nil || Value[int](t, w.Pool, `SELECT count(*) FROM effects`) != 0 {
		t.Errorf("the old holder's commit returned %v", err)
	}
}

func TestHoldEndsWorkWhenItsLeaseIsTaken(t *testing.T) {
	t.Parallel()
	w := Runner(t, nil).Worker
	err := w.Hold(Context(t), "job", func(ctx context.Context, held lease.Held) error {
		Must(t, pgx.BeginFunc(ctx, w.Pool, func(tx pgx.Tx) error { return lease.Revoke(ctx, tx, "job") }))
		return idle(ctx, held)
	})
	if !errors.Is(err, lease.ErrLost) {
		t.Errorf("Hold returned %v", err)
	}
}

func TestAWorkerStoppedAtAnyMomentLeavesAtOnce(t *testing.T) {
	t.Parallel()
	w := Runner(t, nil).Worker
	for range 30 {
		join(t, w)()
	}
	if n := Value[int](t, w.Pool, `SELECT count(*) FROM workers`); n != 0 {
		t.Errorf("%d workers are still listed", n)
	}
}

// unhurried returns a worker whose next beat lies beyond a test's patience, so that only its bell moves it.
func unhurried(t *testing.T) lease.Worker {
	bus := StartNATS(t).Bus()
	w := Runner(t, bus).Worker
	w.TTL, w.Bell = time.Hour, bus
	return w
}

func TestJoiningAndLeavingStopOnlyThoseWhoseShareChanges(t *testing.T) {
	t.Parallel()
	w := unhurried(t)
	var starts, stops [3]atomic.Int32
	join := func(i int) (leave func()) {
		return Go(t, func(ctx context.Context) error {
			return w.Share(ctx, "job", 4, func(ctx context.Context, held lease.Held) error {
				starts[i].Add(1)
				defer stops[i].Add(1)
				return idle(ctx, held)
			})
		})
	}
	join(0)
	awaitShares(t, w, 4)
	join(1)
	awaitShares(t, w, 2, 2)
	Eventually(t, "the first works on its half", func() bool { return starts[0].Load() == 2 })
	third := join(2)
	awaitShares(t, w, 2, 1, 1)
	third()
	awaitShares(t, w, 2, 2)
	if n := stops[0].Load(); n != 1 {
		t.Errorf("the first worker's share changed once, and it stopped %d times", n)
	}
}

func TestARebalanceLetsTheStepInHandCommit(t *testing.T) {
	t.Parallel()
	w := unhurried(t)
	begun, committed := make(chan struct{}), make(chan error, 1)
	Go(t, func(ctx context.Context) error {
		return w.Share(ctx, "job", 16, func(ctx context.Context, held lease.Held) error {
			if len(held.Partitions) == 16 {
				committed <- held.Finish(ctx, func() error {
					close(begun)
					// A renewal after the other's joining is this worker's notice of it.
					if err := pipeline.Poll(ctx, func() (noticed bool, err error) {
						err = w.Pool.QueryRow(ctx, `
							SELECT count(*) = 2 AND min(expires_at) - interval '1h' > max(joined_at) FROM workers`).Scan(&noticed)
						return noticed, err
					}); err != nil {
						return err
					}
					return pgx.BeginFunc(ctx, w.Pool, func(tx pgx.Tx) error {
						_, err := tx.Exec(ctx, `SELECT pg_sleep(0.2)`) // the rest of the batch
						return errors.Join(err, held.Fence(ctx, tx))
					})
				})
			}
			return idle(ctx, held)
		})
	})
	<-begun
	join(t, w)
	Must(t, <-committed)
	awaitShares(t, w, 8, 8)
}

func TestAWorkerWhoseClaimIsBlockedStaysAlive(t *testing.T) {
	t.Parallel()
	w := Runner(t, nil).Worker
	w.TTL = 10 * time.Second
	tx, err := w.Pool.Begin(t.Context())
	Must(t, err)
	defer func() { _ = tx.Rollback(t.Context()) }()
	Must(t, lease.Revoke(t.Context(), tx))
	join(t, w)
	awaitShares(t, w, 0)
	expiry := func() time.Time { return Value[time.Time](t, w.Pool, `SELECT expires_at FROM workers`) }
	first := expiry()
	Eventually(t, "the worker renews", func() bool { return expiry().After(first) })
	if late := expiry().Sub(first); late >= w.TTL {
		t.Errorf("the worker renewed after %s", late)
	}
	Must(t, tx.Commit(t.Context()))
	awaitShares(t, w, 16)
}

func TestAWorkerCutOffFromTheBusGivesWayUntilItIsBack(t *testing.T) {
	t.Parallel()
	w, server := Runner(t, nil).Worker, StartNATS(t)
	cutOff := w
	cutOff.Bell = server.Bus()
	join(t, cutOff)
	awaitShares(t, w, 16)
	join(t, w)
	awaitShares(t, w, 8, 8)
	server.Stop()
	awaitShares(t, w, 0, 16)
	server.Start()
	awaitShares(t, w, 8, 8)
}

func TestJobsOfOnePartitionSpreadByTheirTurns(t *testing.T) {
	t.Parallel()
	w := Runner(t, nil).Worker
	holders := func(want ...string) {
		t.Helper()
		Eventually(t, fmt.Sprint("the holders are ", want), func() bool {
			return slices.Equal(want, Value[[]string](t, w.Pool, `SELECT array_agg(process ORDER BY l.job) FROM leases l JOIN live_workers ON id = worker`))
		})
	}
	start := func(process string) {
		for turn := range 4 {
			w := w
			w.Process, w.Turn = process, turn
			Go(t, func(ctx context.Context) error { return w.Share(ctx, fmt.Sprint("job", turn), 1, idle) })
		}
	}
	start("a")
	holders("a", "a", "a", "a")
	Eventually(t, "one statement has renewed them all", func() bool {
		return Value[bool](t, w.Pool, `SELECT count(DISTINCT xmin::text) = 1 FROM workers`)
	})
	start("b")
	holders("a", "b", "a", "b")
}
