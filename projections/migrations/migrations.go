// Package migrations holds the hub's schema.
package migrations

import (
	"context"
	"embed"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

//go:embed *.sql
var files embed.FS

// Schema is the hub's tables. It is applied beside the pipeline's.
var Schema = postgres.Schema{Name: "hub", Files: files}

// Derived lists the tables that are a function of documents and observations.
const Derived = "advisories, advisory_history, coverage, refusals, scores, facts, fact_history, linksets, normalized, claim_sets, tallies"

// DropDerived empties the derived tables, and makes any that are gone. It waits for readers that called PinDerived.
func DropDerived(ctx context.Context, tx pgx.Tx) error {
	if err := recreateDropped(ctx, tx); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `TRUNCATE `+Derived+`; DELETE FROM emptied_tables`)
	return err
}

// PinDerived must be a snapshot's first statement. Without it, a table that is
// truncated meanwhile would look empty even to the older snapshot.
func PinDerived(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, Pin)
	return AsLost(err)
}

// Pin is PinDerived's statement. It takes its locks in DropDerived's order.
const Pin = `LOCK TABLE advisories, facts IN ACCESS SHARE MODE`

// AsLost returns ErrLost for an error that says that a table is gone, and any other as it is.
func AsLost(err error) error {
	const undefinedTable = "42P01"
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && cause.Code == undefinedTable {
		return ErrLost
	}
	return err
}
