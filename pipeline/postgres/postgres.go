// Package postgres connects to PostgreSQL and migrates it.
package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// minPoolSize gives every role in one process a connection for its work and
// another for its lease, so that renewal never queues behind a batch.
const minPoolSize = 24

// PlanOnce has each connection keep a query's plan, if it is the first argument. It
// suits a poll of tables that stay small, where planning is most of the cost.
const PlanOnce = pgx.QueryExecModeCacheStatement

// DB is a pool, a connection or a transaction.
type DB interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Schema is a set of numbered migrations with a version history of its own.
type Schema struct {
	Name  string
	Files fs.FS
}

// Open connects and brings the schemas up to date. Of several processes that
// start at once, one migrates. A database from a newer program is refused.
func Open(ctx context.Context, config *pgxpool.Config, schemas ...Schema) (*pgxpool.Pool, error) {
	config.MaxConns = max(config.MaxConns, minPoolSize)
	// Tables grow a thousandfold during a first load, and a plan cached while
	// they were empty would scan them whole.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	config.AfterConnect = withoutJIT(config.AfterConnect)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	for _, schema := range schemas {
		if err := migrate(ctx, pool, schema); err != nil {
			pool.Close()
			return nil, fmt.Errorf("migrate the %s schema: %w", schema.Name, err)
		}
	}
	return pool, nil
}

// withoutJIT adds to a new connection's set-up. The planner overrates lookups
// in arrays, and would spend far longer compiling one than running it.
func withoutJIT(setUp func(context.Context, *pgx.Conn) error) func(context.Context, *pgx.Conn) error {
	return func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, `SET jit = off`); err != nil || setUp == nil {
			return err
		}
		return setUp(ctx, conn)
	}
}

// HasSchema reports whether a database has ever been migrated to a schema.
func HasSchema(ctx context.Context, db DB, schema Schema) (has bool, err error) {
	err = db.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, schema.Name+"_migrations").Scan(&has)
	return has, err
}

// HasDatabase reports whether db's server has a database of that name.
func HasDatabase(ctx context.Context, db DB, name string) (has bool, err error) {
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name).Scan(&has)
	return has, err
}

func migrate(ctx context.Context, pool *pgxpool.Pool, schema Schema) error {
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), schema.Files,
		goose.WithTableName(schema.Name+"_migrations"), goose.WithSessionLocker(turn{}))
	if err != nil {
		return err
	}
	defer provider.Close()
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return fmt.Errorf("the database is at version %d and this program knows only %d: upgrade the program", stored, known)
	}
	return err
}

// turn queues for the right to migrate. Goose's own locker polls, so no Pulse would see that anyone waits.
type turn struct{}

func (turn) SessionLock(ctx context.Context, conn *sql.Conn) error {
	_, err := conn.ExecContext(ctx, `SELECT pg_advisory_lock($1)`, lock.DefaultLockID)
	return err
}

func (turn) SessionUnlock(ctx context.Context, conn *sql.Conn) error {
	_, err := conn.ExecContext(ctx, `SELECT pg_advisory_unlock($1)`, lock.DefaultLockID)
	return err
}

// Snapshot runs read in a read-only transaction that sees one moment.
func Snapshot(ctx context.Context, pool *pgxpool.Pool, read func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, read)
}

// Select returns every row of a query, each as scan reads it.
func Select[T any](ctx context.Context, db DB, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, scan)
}

// Each passes the rows of a query to visit one at a time, each as scan reads it.
func Each[T any](ctx context.Context, db DB, scan pgx.RowToFunc[T], visit func(T) error, sql string, args ...any) error {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		value, err := scan(rows)
		if err != nil {
			return err
		}
		if err := visit(value); err != nil {
			return err
		}
	}
	return rows.Err()
}
