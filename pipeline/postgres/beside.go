package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"
)

// joinPatience is how long a second connection is worth waiting for.
const joinPatience = time.Second

// Read is some queries on a snapshot.
type Read func(context.Context, DB) error

// Beside runs first on a snapshot, and meanwhile second on another connection
// that sees the same moment and may read only the listed tables.
//
// If that would mean waiting, second runs on the snapshot, after first. A second
// connection that queued behind someone who waits for the snapshot's locks
// would be in a deadlock that PostgreSQL cannot see.
func Beside(ctx context.Context, pool *pgxpool.Pool, snapshot DB, tables string, first, second Read) error {
	var moment string
	if err := snapshot.QueryRow(ctx, `SELECT quote_literal(pg_export_snapshot())`).Scan(&moment); err != nil {
		return err
	}
	other, err := join(ctx, pool, moment, tables)
	if err != nil {
		if err := first(ctx, snapshot); err != nil {
			return err
		}
		return second(ctx, snapshot)
	}
	both, reading := errgroup.WithContext(ctx)
	both.Go(func() error { return first(reading, snapshot) })
	both.Go(func() error { return errors.Join(second(reading, other), other.Rollback(ctx)) })
	return both.Wait()
}

func join(ctx context.Context, pool *pgxpool.Pool, moment, tables string) (pgx.Tx, error) {
	ctx, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	tx, err := pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly})
	if err != nil {
		return nil, err
	}
	if _, err := tx.Exec(ctx, `SET TRANSACTION SNAPSHOT `+moment+`; LOCK TABLE `+tables+` IN ACCESS SHARE MODE NOWAIT`); err != nil {
		return nil, errors.Join(err, tx.Rollback(ctx))
	}
	return tx, nil
}
