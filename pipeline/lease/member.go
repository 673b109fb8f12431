package lease

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// member is one worker's part in one job.
type member struct {
	Worker
	id         string
	job        string
	partitions int
	expected   expected
}

// join returns a new member, what tells it that another has made a change, and its way out.
func (w Worker) join(ctx context.Context, job string, partitions int) (m member, changes <-chan struct{}, leave func()) {
	m = member{Worker: w, id: rand.Text(), job: job, partitions: partitions, expected: expected{}}
	if w.Bell != nil {
		if changes, unsubscribe, err := w.Bell.Wakes(m.topic()); err == nil { // otherwise each beat looks
			return m, changes, func() { unsubscribe(); m.leave(ctx) }
		}
	}
	return m, nil, func() { m.leave(ctx) }
}

func (m member) topic() string { return "lease-" + hex.EncodeToString([]byte(m.job)) }

// ring has the job's other members look around now.
func (m member) ring() {
	if m.Bell != nil {
		m.Bell.Wake(m.topic())
	}
}

// claim takes up to n free partitions.
func (m member) claim(ctx context.Context, n int) error {
	// A holder that froze inside a transaction keeps its row locks whatever
	// timeouts are set, so its backend is ended. A lease whose row is still
	// locked is left for the next beat.
	if _, err := m.Pool.Exec(ctx, `
		SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_activity
		WHERE datname = current_database() AND usename = current_user AND application_name LIKE 'lease %'
		  AND xact_start < statement_timestamp() -- a later one's worker may have joined after this snapshot
		  AND application_name NOT IN (SELECT 'lease ' || id FROM live_workers)`); err != nil {
		return err
	}
	// This commits by itself, so that no renewal waits for a member that freezes while it claims.
	if _, err := m.Pool.Exec(ctx, `
		DELETE FROM workers WHERE id IN (SELECT id FROM workers WHERE expires_at < clock_timestamp() FOR UPDATE SKIP LOCKED)`); err != nil {
		return err
	}
	return m.change(ctx, func(b *pgx.Batch) {
		b.Queue(`
			INSERT INTO leases (job, partition)
			SELECT $1, p FROM generate_series(0, $2 - 1) p WHERE NOT EXISTS (SELECT FROM leases WHERE job = $1 AND partition = p)
			ON CONFLICT DO NOTHING`, m.job, m.partitions)
		b.Queue(`
			UPDATE leases SET worker = $2, token = token + 1 WHERE job = $1 AND partition = ANY (ARRAY(
			    SELECT partition FROM leases l WHERE job = $1 AND (worker IS NULL OR worker NOT IN (SELECT id FROM live_workers))
			    ORDER BY partition LIMIT $3 FOR UPDATE SKIP LOCKED))`, m.job, m.id, n)
	})
}

// release gives partitions up for others to claim.
func (m member) release(ctx context.Context, partitions []int) error {
	m.expected.forget(partitions)
	err := m.change(ctx, func(b *pgx.Batch) {
		b.Queue(`UPDATE leases SET worker = NULL WHERE job = $1 AND worker = $2 AND partition = ANY ($3)`, m.job, m.id, partitions)
	})
	if err == nil {
		m.ring()
	}
	return err
}

// errBlocked means that a change is left for the next beat.
var errBlocked = errors.New("the leases are locked")

// change writes to the leases. It waits no more than a beat for a lock, so that the member goes on renewing.
func (m member) change(ctx context.Context, fill func(*pgx.Batch)) error {
	// A batch would be prepared, and so wait for its tables, before any of it has run.
	err := pgx.BeginTxFunc(ctx, m.Pool, pgx.TxOptions{
		BeginQuery: fmt.Sprintf(`BEGIN; SET LOCAL lock_timeout = %d`, max(m.beat().Milliseconds(), 1)),
	}, func(tx pgx.Tx) error { return tx.SendBatch(ctx, signed(m.id, fill)).Close() })
	const lockNotAvailable = "55P03"
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && cause.Code == lockNotAvailable {
		return errBlocked
	}
	return err
}

// leave frees the member's leases at once. If it fails they expire.
func (m member) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.TTL/2)
	defer cancel()
	if _, err := m.Pool.Exec(ctx, `DELETE FROM workers WHERE id = $1`, m.id); err != nil {
		m.Log.Debug("leases are left to expire", "job", m.job, "error", err)
	}
	m.ring()
}
