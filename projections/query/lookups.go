package query

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/projections/migrations"
)

const (
	// linger is how long an unused snapshot stays open, and so the most that it delays a rebuild.
	linger = 5 * time.Millisecond
	// planLife keeps plans in step with tables that grow fast.
	planLife = 5 * time.Second
)

// Lookups is Read for queries that only probe indexes, and spares them most of its round trips
// and planning. Each query keeps one plan for all its arguments, so none may have an optional filter.
//
// Lookups that wait together use one snapshot in turn. A snapshot serves only those that were
// asked before it began, so each sees all that had been committed when it was asked.
type Lookups struct {
	Pool *pgxpool.Pool

	mu sync.Mutex
	// unused is in the order in which they began.
	unused []*openSnapshot
	latest *memo
}

// openSnapshot is a connection in a read-only transaction.
type openSnapshot struct {
	conn *pgxpool.Conn
	// began is by this process's clock, and no later than the snapshot. at is by the database's.
	began, at time.Time
	memo      *memo
	expiry    *time.Timer
}

// Look is Get for a lookup that was asked at the given time.
func Look[T any](ctx context.Context, l *Lookups, asked time.Time, read func(Snapshot) (T, error)) (result T, err error) {
	open := l.take()
	if open == nil {
		open = &openSnapshot{}
		if open.conn, err = l.Pool.Acquire(ctx); err != nil {
			return result, err
		}
	}
	sound := false
	defer func() {
		if sound {
			l.leave(open)
		} else {
			open.discard(ctx)
		}
	}()
	if !open.began.After(asked) {
		if err := l.begin(ctx, open); err != nil {
			return result, err
		}
	}
	s := Snapshot{DB: postgres.Prepared{Conn: open.conn.Conn()}, at: open.at, memo: open.memo}
	if err = s.whole(ctx); err == nil {
		result, err = read(s)
	}
	conn := open.conn.Conn().PgConn()
	_, refused := errors.AsType[*pgconn.PgError](err)
	sound = !refused && !conn.IsClosed() && !conn.IsBusy() && conn.TxStatus() == 'T'
	return result, err
}

// begin ends the connection's snapshot, if it has one, and takes a new one, in one round trip.
func (l *Lookups) begin(ctx context.Context, open *openSnapshot) error {
	conn := open.conn.Conn()
	start, err := postgres.Prepared{Conn: conn}.Name(ctx, `
		SELECT pg_current_snapshot()::text, pg_postmaster_start_time(), now(),
		       set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`)
	if err != nil {
		return err
	}
	var batch pgx.Batch
	if !open.began.IsZero() {
		batch.Queue(`ROLLBACK`)
	}
	batch.Queue(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`)
	batch.Queue(migrations.Pin) // not prepared, since checking a prepared statement can take the snapshot
	var seen visibility
	batch.Queue(start).QueryRow(func(row pgx.Row) error {
		return row.Scan(&seen.transactions, (*column.Time)(&seen.serverStart), (*column.Time)(&open.at), nil, nil, nil)
	})
	const plannedKey = "planned"
	if planned, _ := conn.PgConn().CustomData()[plannedKey].(time.Time); time.Since(planned) > planLife {
		conn.PgConn().CustomData()[plannedKey] = time.Now()
		batch.Queue(`DISCARD PLANS`)
	}
	open.began = time.Now()
	if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
		return migrations.AsLost(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.latest.serves(seen, open.began) {
		l.latest = newMemo(seen, open.began)
	}
	open.memo = l.latest
	return nil
}

// take returns the newest unused snapshot, or nil.
func (l *Lookups) take() *openSnapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unused) == 0 {
		return nil
	}
	open := l.unused[len(l.unused)-1]
	l.unused = l.unused[:len(l.unused)-1]
	open.expiry.Stop()
	return open
}

// leave offers a snapshot to the next lookup, and ends it if none comes.
func (l *Lookups) leave(open *openSnapshot) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at, _ := slices.BinarySearchFunc(l.unused, open.began, func(o *openSnapshot, began time.Time) int { return o.began.Compare(began) })
	l.unused = slices.Insert(l.unused, at, open)
	open.expiry = time.AfterFunc(linger, func() { l.expire(open) })
}

func (l *Lookups) expire(open *openSnapshot) {
	l.mu.Lock()
	at := slices.Index(l.unused, open)
	if at >= 0 {
		l.unused = slices.Delete(l.unused, at, at+1)
	}
	l.mu.Unlock()
	if at < 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = open.conn.Exec(ctx, `ROLLBACK`) // the pool closes a connection that is still in a transaction
	open.conn.Release()
}

// discard closes the connection, whose prepared statements may be what failed.
func (o *openSnapshot) discard(ctx context.Context) {
	_ = o.conn.Conn().Close(ctx) // it is closed even so
	o.conn.Release()
}
